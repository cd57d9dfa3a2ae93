# The shop with a typo in its nginx configuration, to see a deploy fail:
#
#   settle apply shop -f examples/shop
#   settle apply shop -k examples/shop-broken
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../shop]
patches:
  - patch: |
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
              proxy_pas http://api/;
            }
          }
  # No container runs in the sandbox, so these tell its nodes what nginx would do.
  # On a real cluster they only start the rollout.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
      spec:
        template:
          metadata:
            annotations:
              settle.dev/sandbox-fate: crash
              settle.dev/sandbox-log: 'nginx: [emerg] unknown directive "proxy_pas" in /etc/nginx/conf.d/default.conf:5'
