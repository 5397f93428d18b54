# An override of docker-compose.yml with three NATS servers, of which any one may be lost with its
# volume. See docs/compose.md.

x-log-limit: &log-limit
  driver: json-file
  options: {max-size: 20m, max-file: "3"}

x-server: &server
  image: ${NATS_IMAGE:-nats:2.15-alpine}
  entrypoint: [sh, /start-nats.sh, --jetstream, --store_dir, /data]
  restart: unless-stopped
  logging: *log-limit
  environment:
    NATS_CLUSTER: nats-1 nats-2 nats-3
    NATS_TOKEN: ${NATS_TOKEN:-}
  healthcheck:
    test: [CMD, wget, -Y, "off", -q, -O, "-", "http://127.0.0.1:8222/healthz"]
    interval: 5s
    timeout: 10s
    retries: 3
    start_period: 5m

x-stateless: &stateless
  environment: &servers
    SCHEDLAB_NATS_URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222

x-store: &store
  environment: &replicas
    <<: *servers
    SCHEDLAB_NATS_REPLICAS: "3"
  depends_on:
    copy-files: {condition: service_completed_successfully}

services:
  # None may take over the volume of `nats`: a cluster deletes the streams that it did not make.
  nats-1:
    <<: *server
    command: [--name, nats-1]
    volumes: ["nats-1:/data", "./deploy/start-nats.sh:/start-nats.sh:ro"]
  nats-2:
    <<: *server
    command: [--name, nats-2]
    volumes: ["nats-2:/data", "./deploy/start-nats.sh:/start-nats.sh:ro"]
  nats-3:
    <<: *server
    command: [--name, nats-3]
    volumes: ["nats-3:/data", "./deploy/start-nats.sh:/start-nats.sh:ro"]

  # Brings over what the single server has stored, and ends. That server has no other job here.
  # If it stores files again, this refuses to go on until its container and volume are removed;
  # `schedlab runs retry` then makes those tables again. If a log still says `3 copies need 3 NATS
  # servers` once all three are up, restart them.
  copy-files:
    image: ${SCHEDLAB_IMAGE:-schedlab:local}
    pull_policy: never
    init: true
    command: [schedlab-gateway, copy-files, --from-url, "nats://nats:4222"]
    environment:
      <<: *replicas
      SCHEDLAB_NATS_TOKEN: ${NATS_TOKEN:-}
    depends_on:
      migrate: {condition: service_completed_successfully}
      nats: {condition: service_healthy}
      # Not their health, since two of the three are enough.
      nats-1: {condition: service_started}
      nats-2: {condition: service_started}
      nats-3: {condition: service_started}

  gateway: *store
  metrics: *store
  simulator: *stateless
  scheduler-bra: *stateless
  scheduler-dics: *stateless
  scheduler-kcss: *stateless
  scheduler-lrp: *stateless
  scheduler-odcs: *stateless
  scheduler-rccs: *stateless
  scheduler-random: *stateless
  scheduler-dot-product: *stateless
  scheduler-best-fit: *stateless
  scheduler-gpu-clustering: *stateless
  scheduler-gpu-packing: *stateless
  scheduler-fgd: *stateless
  scheduler-least-waste: *stateless
  scheduler-slurm: *stateless
  scheduler-compact: *stateless
  scheduler-plugin: *stateless

volumes:
  nats-1:
  nats-2:
  nats-3:
