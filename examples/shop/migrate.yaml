# This Job runs again only when its manifest changes.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: psql
          image: postgres:17-alpine
          command: [psql, "postgres://postgres@db/shop", --command]
          args:
            - |
              create table if not exists products (name text primary key, cents integer not null);
              insert into products values ('Teapot', 2400), ('Kettle', 3900) on conflict do nothing;
              grant select on products to public;
              do 'begin create role visitor; exception when duplicate_object then null; end';
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: db, key: password}
