global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - prometheus/alerts.yml

scrape_configs:
  - job_name: schedlab
    static_configs:
      - targets: ["metrics:8231"]

  # The simulated cluster. Its series name their own simulated `instance` and `job`.
  - job_name: telemetry
    metrics_path: /telemetry
    honor_labels: true
    static_configs:
      - targets: ["metrics:8231"]
