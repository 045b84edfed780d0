repo:
  namespace: haloapp
  api: v2.0
