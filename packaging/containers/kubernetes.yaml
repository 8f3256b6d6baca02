# Two servers on one SQL ledger, behind one Service. They need no volume and no replication.
# Push the Dockerfile's image, name it below, and give the servers their redis.conf. The URL has no password:
#   printf 'idgen.ledger-url %s\nrequirepass %s\n' "$URL" "$PASSWORD" >redis.conf
#   kubectl create secret generic idgen --from-file redis.conf --from-file ledger-password
# Once the servers have created the ledger's table, add `idgen.on-lost-ledger hold` to redis.conf. A server with no
# disk cannot tell a lost table from a first start, and without that line it would start its IDs again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idgen
spec:
  replicas: 2
  selector:
    matchLabels: {app: idgen}
  template:
    metadata:
      labels: {app: idgen}
    spec:
      # The image's user, redis.
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, runAsNonRoot: true}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: idgen}
      containers:
        - name: idgen
          image: idgen
          # Not `command`, which would replace the entry point that loads the module.
          args: [redis-server, /etc/idgen/redis.conf, --save, "", --idgen.ledger-password-file, /etc/idgen/ledger-password]
          ports: [{containerPort: 6379}]
          # The probe ignores the ledger's status. While the database is down, a server still issues its reserved IDs.
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/idgen, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          secret: {secretName: idgen}
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: idgen
spec:
  selector: {app: idgen}
  ports: [{port: 6379}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: idgen
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: idgen}
