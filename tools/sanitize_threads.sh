#!/usr/bin/env bash
# Runs the tests of the threaded parts on what ./dev sanitize-threads has built. Arguments replace pytest's.
set -euo pipefail

# A daemon's or a killed program's report would not fail its test, so all go to files, from any user.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports"
# This is a kernel's own store. Kernels may race on a volatile flag, and one test's do.
echo 'race:cnuas::gpu::store_one' >"$reports/.allowed"
export CNUAS_TEST_TSAN_OPTIONS="log_path=$reports/report suppressions=$reports/.allowed report_thread_leaks=0"

collectives=tests/gpu/test_collectives.py
(($#)) || set -- \
  tests/gpu/test_cuda_programs.py::test_{the_runtime_api,kernels_print} \
  tests/gpu/test_cuda_runtime.py::test_{the_runtime_keeps_the_rule,a_reset_waits_for_kernels} \
  "$collectives::test_every_collective["{fast,switched,rdma}-3] \
  "$collectives::test_"{one_process_drives_several_accelerators,openshmem,the_others_hear_of_a_rank_that_gives_up} \
  "$collectives::test_guests" \
  tests/hosts/test_split_sweep.py::test_tasks_give_what_one_gives \
  tests/web/test_rest.py \
  tests/test_bmc.py::test_{mains_loss_shows_over_redfish,a_dead_nodes_sensors_are_unavailable_and_never_stale} \
  tests/twin/test_bridge.py::test_a_mains_cut_shows_in_the_time_samples

status=0
ctest --test-dir build-threads -R '^(device|training)$' --output-on-failure || status=1
/usr/bin/python3 -m pytest "$@" || status=1
if [[ $(ls "$reports") ]]; then
  cat "$reports"/*
  status=1
fi
exit $status
