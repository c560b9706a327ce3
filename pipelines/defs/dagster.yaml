# The Dagster instance of this home. It is written once, and is yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false

# How many periods the daemon audits side by side.
concurrency:
  runs:
    max_concurrent_runs: 2

# Steps print nothing, and what a library prints could quote a record.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# What the daemon's runs print to the terminal. The UI has every event regardless.
python_logs:
  python_log_level: WARNING

# Fails runs that were killed while they were starting.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

freshness:
  enabled: true

retention:
  sensor:
    purge_after_days:
      skipped: 1

# For a team, install the "postgres" extra and keep the history in PostgreSQL:
# storage:
#   postgres:
#     postgres_url:
#       env: DISPARITY_POSTGRES_URL  # postgresql+psycopg2://user:password@host/database
