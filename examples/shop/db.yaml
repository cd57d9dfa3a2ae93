# Sync waves order the deploy: the database, then its migration, then the rest.
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
    # PostgreSQL takes its password at the first start only.
    settle.dev/create-only: "true"
stringData:
  password: only-for-this-example
---
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  clusterIP: None
  selector: {app: shop, tier: db}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  serviceName: db
  replicas: 1
  selector:
    matchLabels: {app: shop, tier: db}
  template:
    metadata:
      labels: {app: shop, tier: db}
    spec:
      containers:
        - name: postgres
          image: postgres:17-alpine
          env:
            - {name: POSTGRES_DB, value: shop}
            - {name: PGDATA, value: /var/lib/postgresql/data/shop}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: db, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=postgres]
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
