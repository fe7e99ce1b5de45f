apiVersion: 1
providers:
  - name: streamapp
    type: file
    options: {path: /etc/grafana/dashboards}
