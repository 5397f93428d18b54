global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - prometheus/alerts.yml

# Under docker-compose.tokens.yml, configure.sh uncomments the `authorization` lines.
scrape_configs:
  - job_name: schedlab
    # authorization: {credentials_file: token}
    static_configs:
      - targets: ["metrics:8231"]

  # The simulated cluster. Its series name their own simulated `instance` and `job`.
  - job_name: telemetry
    metrics_path: /telemetry
    honor_labels: true
    # authorization: {credentials_file: token}
    static_configs:
      - targets: ["metrics:8231"]
