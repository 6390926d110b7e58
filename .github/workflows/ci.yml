# Checked with actionlint, but never yet run on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # .ci/run installs Debian's packages as root, and the cluster tests create network namespaces.
      image: golang:1.26
      options: --init --privileged
    env:
      ROUSE_TOOLS: /opt/rouse-tools
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The upgrade tests build the latest release from the history.
          persist-credentials: false
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Keep the test cluster's programs, since KEDA is slow to compile
        uses: actions/cache@v4
        with:
          path: ${{ env.ROUSE_TOOLS }}
          key: tools-${{ runner.arch }}-${{ hashFiles('.ci/run', 'test/setup.sh', 'test/tools/go.sum', 'test/clients/node/package-lock.json') }}
      - run: .ci/run
