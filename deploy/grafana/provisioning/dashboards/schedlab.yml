apiVersion: 1
providers:
  - name: schedlab
    folder: schedlab
    type: file
    options:
      path: /etc/schedlab/grafana/dashboards
