apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  default.conf: |
    server {
      listen 8080;
      root /etc/nginx/conf.d;
      location /api/ {
        proxy_pass http://api/;
      }
    }
  index.html: |
    <!doctype html>
    <title>Shop</title>
    <h1>Shop</h1>
    <a href="/api/products">Our products</a>
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: shop, tier: web}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop, tier: web}
  template:
    metadata:
      labels: {app: shop, tier: web}
    spec:
      containers:
        - name: web
          image: nginxinc/nginx-unprivileged:1.27-alpine
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          volumeMounts:
            - {name: site, mountPath: /etc/nginx/conf.d}
      volumes:
        - name: site
          configMap: {name: web}
