# Istio's configuration promises conditions, and by default never gets any.
- apiVersion: networking.istio.io/v1
  current: "true"
