# Set the repository variable CNUAS_REPOSITORY to the OWNER/NAME of a public repository with Cnuas in it, and
# CNUAS_COMMIT to the full hash of the commit to use.
name: RDMA tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Host mode needs no privilege, device or kernel module, so a plain container will do.
    container: debian:12
    timeout-minutes: 30
    env:
      DEBIAN_FRONTEND: noninteractive
    steps:
      - name: Install the tools
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates cmake gcc git libc6-dev librdmacm-dev make pkgconf

      - uses: actions/checkout@v4

      - name: Look for Cnuas's package from an earlier run
        id: cache
        uses: actions/cache@v4
        with:
          path: cnuas/build/packages
          key: cnuas-debian-12-${{ vars.CNUAS_COMMIT }}

      - name: Fetch Cnuas
        if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.CNUAS_REPOSITORY }}
          ref: ${{ vars.CNUAS_COMMIT }}
          path: cnuas

      - name: Make the package of host mode
        if: steps.cache.outputs.cache-hit != 'true'
        run: cnuas/dev package host

      - name: Install Cnuas
        run: apt-get install -y --no-install-recommends ./cnuas/build/packages/cnuas_*.deb

      - name: Build
        run: |
          cmake -S . -B build
          cmake --build build

      - name: Test
        run: ctest --test-dir build --parallel 4 --output-on-failure
