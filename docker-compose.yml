# The whole platform on one machine. See docs/compose.md.
# Set the variables in the environment or in .env. PYTHON_IMAGE needs Debian's essential programs,
# and NATS_IMAGE needs sh and wget. PostgreSQL takes its password only when its volume is first made.
# To stop a service that a profile started, give `down` the same --profile.

x-image: &image
  image: ${SCHEDLAB_IMAGE:-schedlab:local}
  pull_policy: never # `migrate` builds it.
  init: true

x-log-limit: &log-limit
  driver: json-file
  options: {max-size: 20m, max-file: "3"}

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 3
  start_period: 5m

x-settings: &settings
  SCHEDLAB_NATS_URL: nats://nats:4222
  SCHEDLAB_NATS_TOKEN: ${NATS_TOKEN:-}
  SCHEDLAB_HEALTH_PORT: "8080"

# The gateway and the metrics service listen beyond their containers, and use the database.
x-store-settings: &store-settings
  <<: *settings
  SCHEDLAB_HOST: 0.0.0.0
  SCHEDLAB_DATABASE_URL: postgresql://schedlab@postgres/schedlab
  SCHEDLAB_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:-schedlab}

x-service: &service
  <<: *image
  restart: unless-stopped
  logging: *log-limit
  environment: *settings
  depends_on:
    nats: {condition: service_healthy}
    migrate: {condition: service_completed_successfully}
  healthcheck:
    <<: *health
    interval: 10s
    # GET /ready. With this many containers, a Python for each check would be a load of its own.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET /ready HTTP/1.0\r\n\r\n' >&3
        && read -r _ status _ <&3 && cat <&3 && test "$$status" = 200

services:
  nats:
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    entrypoint: [sh, /start-nats.sh]
    command: [--jetstream, --store_dir, /data]
    restart: unless-stopped
    logging: *log-limit
    environment:
      NATS_TOKEN: ${NATS_TOKEN:-}
    volumes: ["nats:/data", "./deploy/start-nats.sh:/start-nats.sh:ro"]
    healthcheck:
      <<: *health
      # Docker hands its proxy to every container, and BusyBox's wget ignores no_proxy: so -Y off.
      test: [CMD, wget, -Y, "off", -q, -O, "-", "http://127.0.0.1:8222/healthz"]

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    restart: unless-stopped
    logging: *log-limit
    environment:
      POSTGRES_USER: schedlab
      POSTGRES_DB: schedlab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-schedlab}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP: the server that sets up a new volume answers on its socket alone, and then ends.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, schedlab]

  migrate:
    <<: *image
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}
    command: [schedlab-gateway, migrate]
    environment: *store-settings
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *service
    # It needs no token while its port is published on this machine's loopback alone.
    command: [schedlab-gateway, --allow-anonymous]
    environment: *store-settings
    ports: ["127.0.0.1:${GATEWAY_PORT:-50051}:50051"]

  web:
    <<: *service
    # As for the gateway, its port is published on this machine's loopback alone.
    command: [schedlab, web, --host, 0.0.0.0, --url, "http://127.0.0.1:${WEB_PORT:-8080}", --allow-anonymous]
    environment: &of-a-client
      SCHEDLAB_GATEWAY: gateway:50051
      no_grpc_proxy: gateway
    ports: ["127.0.0.1:${WEB_PORT:-8080}:8080"]
    depends_on:
      gateway: {condition: service_started}

  metrics:
    <<: *service
    command: [schedlab-metrics]
    environment: *store-settings
    ports: ["127.0.0.1:${METRICS_PORT:-8231}:8231"]

  simulator:
    <<: *service
    command: [schedlab-simulator]

  scheduler-bra: {<<: *service, command: [schedlab-scheduler, --policy, bra]}
  scheduler-dics: {<<: *service, command: [schedlab-scheduler, --policy, dics]}
  scheduler-kcss: {<<: *service, command: [schedlab-scheduler, --policy, kcss]}
  scheduler-lrp: {<<: *service, command: [schedlab-scheduler, --policy, lrp]}
  scheduler-odcs: {<<: *service, command: [schedlab-scheduler, --policy, odcs]}
  scheduler-rccs: {<<: *service, command: [schedlab-scheduler, --policy, rccs]}
  scheduler-random: {<<: *service, command: [schedlab-scheduler, --policy, random]}
  scheduler-dot-product: {<<: *service, command: [schedlab-scheduler, --policy, dot-product]}
  scheduler-best-fit: {<<: *service, command: [schedlab-scheduler, --policy, best-fit]}
  scheduler-gpu-clustering: {<<: *service, command: [schedlab-scheduler, --policy, gpu-clustering]}
  scheduler-gpu-packing: {<<: *service, command: [schedlab-scheduler, --policy, gpu-packing]}
  scheduler-fgd: {<<: *service, command: [schedlab-scheduler, --policy, fgd]}
  scheduler-least-waste: {<<: *service, command: [schedlab-scheduler, --policy, least-waste]}
  scheduler-slurm: {<<: *service, command: [schedlab-scheduler, --policy, slurm]}
  scheduler-compact: {<<: *service, command: [schedlab-scheduler, --policy, compact]}

  # Your own policies: PLUGIN=./my_policy.py docker compose up -d scheduler-plugin
  scheduler-plugin:
    <<: *service
    profiles: [plugin]
    user: root # until it has read the file
    entrypoint: [sh, /read-private.sh]
    command: [schedlab-scheduler, --plugin, /plugin/plugin.py]
    volumes:
      - type: bind
        source: ${PLUGIN:-./plugin.py}
        target: /private/plugin/plugin.py
        read_only: true
      - ./deploy/read-private.sh:/read-private.sh:ro

  # Runs the default example once, and prints its table and the pages' address.
  client:
    <<: *image
    command:
      - sh
      - -c
      - >-
        schedlab run quickstart --gateway gateway:50051 --no-report
        && echo "In a browser: http://127.0.0.1:${WEB_PORT:-8080}"
    environment:
      <<: *of-a-client
      COLUMNS: "120"
    depends_on:
      gateway: {condition: service_healthy}
      web: {condition: service_healthy}
      metrics: {condition: service_healthy}
      simulator: {condition: service_healthy}
      scheduler-bra: {condition: service_healthy}
      scheduler-dics: {condition: service_healthy}
      scheduler-kcss: {condition: service_healthy}
      scheduler-lrp: {condition: service_healthy}
      scheduler-odcs: {condition: service_healthy}
      scheduler-rccs: {condition: service_healthy}
      scheduler-random: {condition: service_healthy}
      scheduler-dot-product: {condition: service_healthy}
      scheduler-best-fit: {condition: service_healthy}
      scheduler-gpu-clustering: {condition: service_healthy}
      scheduler-gpu-packing: {condition: service_healthy}
      scheduler-fgd: {condition: service_healthy}
      scheduler-least-waste: {condition: service_healthy}
      scheduler-slurm: {condition: service_healthy}
      scheduler-compact: {condition: service_healthy}

  # Copies deploy/ to where Prometheus and Grafana can read it, and ends.
  configure:
    <<: *image
    user: root
    network_mode: none
    command: [sh, /deploy/configure.sh]
    volumes: ["./deploy:/deploy:ro", "config:/etc/schedlab"]
    depends_on:
      migrate: {condition: service_started} # for its image

  prometheus:
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command:
      - --config.file=/etc/schedlab/prometheus.yml
      - --web.config.file=/etc/schedlab/prometheus/web.yml
      - --storage.tsdb.path=/prometheus
    restart: unless-stopped
    logging: *log-limit
    volumes: ["config:/etc/schedlab:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    depends_on:
      configure: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -q, -O, "-", "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    profiles: [grafana]
    restart: unless-stopped
    logging: *log-limit
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_PATHS_PROVISIONING: /etc/schedlab/grafana/provisioning
      NO_PROXY: prometheus,localhost,127.0.0.1
    volumes: ["config:/etc/schedlab:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -Y, "off", -q, -O, "-", "http://127.0.0.1:3000/api/health"]

volumes:
  config:
  nats:
  postgres:
  prometheus:
  grafana:
