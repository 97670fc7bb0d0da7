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
  check:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests kill servers, whose orphans must be reaped, and run strace.
      options: --init --cap-add=SYS_PTRACE
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/test-packages]
    steps:
      # Without git, the checkout would be a bare archive.
      - name: Install git
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Without it, .ci/run would skip PostgreSQL 16 to 18.
      - run: micromamba --version
      - run: ${{ matrix.script }}
