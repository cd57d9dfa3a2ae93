apiVersion: example.settle.dev/v1
kind: Database
metadata:
  name: orders
spec:
  image: postgres:17
  replicas: 1
