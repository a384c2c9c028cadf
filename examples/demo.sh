#!/usr/bin/env bash
# Runs Debian's own RDMA programs between two racks. `cnuas demo` starts it, as: cnuas run -- examples/demo.sh
# Its argument, if any, is how the user typed `cnuas`.
set -euo pipefail

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# pair PROGRAM ARG...: runs the server on a0 and then the client on b0.
pair() {
  printf '\n  a0$ %s\n  b0$ %s a0\n' "$*" "$*"
  cnuas exec a0 -- timeout 60 "$@" >"$results/server" 2>&1 &
  local server=$!
  # A pingpong that finds wrong bytes says so, but still exits with 0.
  if ! cnuas wait a0 || ! cnuas exec b0 -- timeout 60 "$@" a0 >"$results/client" 2>&1 || ! wait "$server" ||
    grep -q 'invalid data' "$results/server"; then
    cat "$results"/* >&2
    echo "demo: $1 failed; 'cnuas doctor' may say why" >&2
    exit 1
  fi
}

echo "Blade a0 ($(cnuas addr a0)) is in one rack and b0 ($(cnuas addr b0)) in another, two switches apart."

pair ibv_rc_pingpong -g 1 -c -s 4096 -n 1000
awk '/iters in/ { printf "      %d round trips of 4 KiB, %.0f us each; the data check passed\n", $1, $7 }' "$results/client"

pair ib_write_bw -x 1 -s 65536 -n 10000 -F --report_gbits
awk '$1 == 65536 { printf "      %d RDMA writes of 64 KiB at %.1f Gb/s (%.2f GB/s)\n", $2, $4, $4 / 8 }' "$results/client"

printf '\nAll of it crossed the switches as RoCEv2 packets:\n\n'
cnuas switch | sed 's/^/  /'
printf '\nNext: %q up, then %q exec a0 -- YOUR_PROGRAM\n' "${1:-cnuas}" "${1:-cnuas}"
