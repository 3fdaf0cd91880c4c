# docs/operators/docker.md says what to put in .env first.
name: dustcast

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging:
    driver: local

x-often: &often
  interval: 15s
  timeout: 5s
  start_period: 30s

services:
  dustcast:
    <<: *service
    build: .
    init: true
    stop_grace_period: 120s
    environment:
      DUSTCAST_CONFIG: /etc/dustcast/dustcast.toml
      DUSTCAST_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@redis:6379/0
    ports: ["${LISTEN_ON:-127.0.0.1}:8000:8000"]
    volumes:
      - data:/data
      # The folder and not the file, so that the service sees a file that an editor has replaced.
      - ${CONFIG_FOLDER:-./deploy/dustcast}:/etc/dustcast:ro
    networks: [default, store]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
    depends_on:
      redis: {condition: service_healthy}

  redis:
    <<: *service
    image: redis:7.2-alpine
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    entrypoint: [sh, /start-redis.sh]
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --save
      - ""
    volumes: [redis:/data, ./deploy/kubernetes/start-redis.sh:/start-redis.sh:ro]
    networks: [store]
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  # Makes a read-only key for Prometheus, once.
  metrics-key:
    <<: *service
    restart: "no"
    build: .
    entrypoint: [sh, /make-key.sh, /metrics-key/key]
    healthcheck:
      disable: true
    volumes:
      - data:/data
      - metrics-key:/metrics-key
      - ./deploy/prometheus/make-key.sh:/make-key.sh:ro
    network_mode: none

  # It does not wait for the service, because a service that cannot start must page too.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - metrics-key:/metrics-key:ro
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    entrypoint: [sh, /etc/alertmanager/start.sh, alertmanager]
    command: [--storage.path=/alertmanager, --cluster.listen-address=]
    environment:
      PAGER_URL: ${PAGER_URL:?set PAGER_URL in .env to the webhook that pages you}
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - alertmanager:/alertmanager
      - ./deploy/alertmanager:/etc/alertmanager:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dustcast.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  store:
    internal: true

volumes:
  data:
  redis:
  metrics-key:
  prometheus:
  alertmanager:
  grafana:
