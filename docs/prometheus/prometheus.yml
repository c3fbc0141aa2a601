# Scrapes statd on each host of a cluster. Put this file and alerts.yml in /etc/prometheus, and list your hosts.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: statd
    static_configs:
      - targets: ['localhost:9478']
