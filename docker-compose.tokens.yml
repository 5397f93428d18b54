# An override of docker-compose.yml under which nothing is readable without a token. Other users of
# the machine can reach a container by its address, so unpublished ports are closed too.
# See docs/compose.md.

x-tokens: &tokens
  type: bind
  source: ${TOKENS_FILE:-./tokens}
  target: /private/etc/schedlab/tokens
  read_only: true

x-reads-tokens: &reads-tokens
  user: root
  entrypoint: [sh, /read-private.sh]
  environment:
    SCHEDLAB_TOKENS_FILE: /etc/schedlab/tokens
  volumes:
    - *tokens
    - ./deploy/read-private.sh:/read-private.sh:ro

services:
  nats:
    environment:
      NATS_TOKEN: ${NATS_TOKEN:?set it in .env, as docs/compose.md shows}

  postgres:
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as docs/compose.md shows}

  gateway:
    <<: *reads-tokens
    command: [schedlab-gateway]

  web:
    command: [schedlab, web, --host, 0.0.0.0, --url, "http://127.0.0.1:${WEB_PORT:-8080}"]

  metrics: *reads-tokens

  client:
    environment:
      SCHEDLAB_TOKEN: ${SCHEDLAB_TOKEN:-}

  configure:
    volumes:
      - {<<: *tokens, target: /tokens}

  prometheus:
    environment:
      # It reads its scrape settings only as it starts, and this makes Compose start it anew.
      HAS_TOKEN: "true"
    healthcheck:
      # Even /-/ready takes the password, which a check would show in the process list.
      test: [CMD-SHELL, "wget -Y off -q -O - http://127.0.0.1:9090/-/ready 2>&1 | grep 401"]

  grafana:
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "false"
      GF_SECURITY_ADMIN_PASSWORD__FILE: /etc/schedlab/token
    # Grafana takes that password only in a new volume, and the usual one has admin/admin.
    volumes: ["grafana-private:/var/lib/grafana"]

volumes:
  grafana-private:
