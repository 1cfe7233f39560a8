# An executor, where a private authority signed the gateway's certificate.
image: { repository: outlay }
publicUrl: https://outlay.example.com
gateway:
  tls: { secretName: outlay-tls }
executor:
  enabled: true
  tls: { secretName: outlay-executor-tls }
  config:
    http:
      search:
        origin: https://api.example.com
        payee: Example Search
        methods: [GET]
        paths: [/v1/search]
        secret: { env: SEARCH_KEY }
        price: 0.01 USD
  env:
    - { name: OUTLAY_CA_FILE, value: /etc/outlay/authority/ca.crt }
  volumes:
    - { name: authority, configMap: { name: outlay-authority } }
  volumeMounts:
    - { name: authority, mountPath: /etc/outlay/authority, readOnly: true }
