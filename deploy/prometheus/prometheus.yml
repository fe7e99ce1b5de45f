global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  # Compose gives the name `worker` one address for each replica.
  - job_name: streamapp
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 10s
  - job_name: streamapp-notify
    dns_sd_configs:
      - names: [notify]
        type: A
        port: 9465
