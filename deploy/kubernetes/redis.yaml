# One server. For failover, leave this out and point DUSTCAST_REDIS_URL at Sentinel or a cluster.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: dustcast-redis}
spec:
  serviceName: dustcast-redis
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: dustcast-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dustcast-redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: redis
          image: valkey/valkey:8
          command: [sh, /start/start-redis.sh]
          args: [valkey-server, --appendonly, "yes", --appendfsync, always, --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: dustcast, key: REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: start, mountPath: /start}
      volumes:
        - {name: start, configMap: {name: dustcast-redis}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata: {name: dustcast-redis}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: dustcast-redis}
  ports:
    - {name: redis, port: 6379}
