#!/bin/sh
# Measures a lab with perftest: a sweep to fit to, and other sizes to hold out.
#   cnuas run --blades a0,b0 -- ./measure.sh
set -eu

measure() {
  cnuas exec a0 -- "$@" -F -x 1 -m 4096 >/dev/null &
  cnuas wait a0
  cnuas exec b0 -- "$@" -F -x 1 -m 4096 a0
  wait
}

for test in lat bw; do
  measure "ib_write_$test" -a -n 300 >"sweep-$test.txt"
  for size in 3 48 768 3072 12288 49152 196608 786432 3145728; do
    measure "ib_write_$test" -s $size -n 300
  done >"held-out-$test.txt"
done
