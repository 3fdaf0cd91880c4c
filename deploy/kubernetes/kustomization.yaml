# docs/operators/scaling.md says what to set before `kubectl apply -k`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml, redis.yaml]
images:
  - name: dustcast
    newTag: 0.2.0
configMapGenerator:
  - name: dustcast
    files: [dustcast.toml]
  - name: dustcast-redis
    files: [start-redis.sh]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
