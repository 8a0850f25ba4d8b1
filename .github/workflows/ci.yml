name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    # This image has Chromium. Ubuntu's own package of it is only a pointer to a snap.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          cache: npm
          cache-dependency-path: editors/vscode/package-lock.json
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Let bwrap create user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      # llama.cpp is compiled for the processor, and runners differ in theirs.
      - name: Identify the llama.cpp build
        id: build
        run: |
          key=$( (grep '^VERSION' agent_ls/models/local/building.py; grep -m1 '^flags' /proc/cpuinfo) | cksum)
          echo "key=${key%% *}" >> "$GITHUB_OUTPUT"
      - name: Cache the llama.cpp build
        uses: actions/cache@v4
        with:
          path: ~/.cache/agent-ls/wheels
          key: llama-${{ steps.build.outputs.key }}
      - name: Cache the test programs
        uses: actions/cache@v4
        with:
          path: .tools
          key: >-
            tools-${{ steps.python.outputs.python-version }}-${{
            hashFiles('scripts/setup', 'scripts/install-test-programs', 'requirements.lock') }}
      - name: Cache the test model
        uses: actions/cache@v4
        with:
          path: ~/.cache/agent-ls-tests
          key: model-${{ hashFiles('scripts/test-model', 'agent_ls/models/local/to_gguf.py') }}

      - run: .ci/run
