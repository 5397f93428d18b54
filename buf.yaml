version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # The public name is schedlab.v1.Gateway.
    - SERVICE_SUFFIX
    # Several calls answer with a Run, as in Google's API guidelines.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
