apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: shop, tier: api}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop, tier: api}
  template:
    metadata:
      labels: {app: shop, tier: api}
    spec:
      containers:
        - name: api
          image: postgrest/postgrest:v12.2.3
          env:
            - {name: PGRST_DB_URI, value: "postgres://postgres@db/shop"}
            - {name: PGRST_DB_ANON_ROLE, value: visitor}
            - {name: PGRST_ADMIN_SERVER_PORT, value: "3001"}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: db, key: password}
          ports:
            - {name: http, containerPort: 3000}
          readinessProbe:
            httpGet: {path: /ready, port: 3001}
            periodSeconds: 2
          resources:
            requests: {cpu: 25m, memory: 64Mi}
