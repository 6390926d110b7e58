# These rules hold the lines that have been written since the commit below.
# Other lines meet them when they are next rewritten.
version: "2"
run:
  build-tags: [e2e, long]
linters:
  default: none
  enable: [gocognit, lll]
  settings:
    gocognit:
      min-complexity: 15
    lll:
      line-length: 120
      tab-width: 4
issues:
  new-from-rev: f50adf9
  max-issues-per-linter: 0
  max-same-issues: 0
