image: { repository: outlay }
publicUrl: https://outlay.example.com
gateway:
  tls: { secretName: outlay-tls }
