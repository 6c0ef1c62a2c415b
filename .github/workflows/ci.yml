name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # Debian 12 packages both kernel versions that the lanes boot.
      image: rust:bookworm
      # Docker's default filter denies perf_event_open.
      options: --security-opt seccomp=unconfined
    env:
      XDG_CACHE_HOME: /var/cache/ci
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          # The finished kernels and cargo's output, without the source trees and object files.
          path: |
            /var/cache/ci/pmcount/linux-*/Image
            /var/cache/ci/pmcount/ci-target
          key: ci-${{ hashFiles('Cargo.lock', 'xtask/kernel/*') }}
          restore-keys: ci-
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: bash .ci/run
