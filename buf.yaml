version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # JSON carries enum values by name, and `AUTHORIZED` is the word that users know.
    - ENUM_VALUE_PREFIX
    # Methods return the resource that they act on.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
