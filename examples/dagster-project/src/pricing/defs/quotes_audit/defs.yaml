type: pipelines.DisparityAudit

attributes:
  settings: audit.toml
  home: "{{ context.project_root }}/.disparity"
  deps: [marts/quotes]
  key_prefix: compliance
