"""A fabric that loses nothing never times out. src/rdma/switch/lossless_test.cc has more, in virtual time."""

import os
import signal
import time

import pytest
from harness import BUILD, TIMEOUT, TWO_ADAPTERS


@pytest.mark.parametrize("arguments, dcb", [([], ""), (["--link-layer", "ib"], ""),
                                            ([], '[dcb]\nrate = "10Gb/s"\npfc = [0]')],
                         ids=["roce", "ib", "pfc"])
def test_busy_queue_pairs_need_no_retry_though_the_daemon_is_held_up(make_lab, product, arguments, dcb):
    lab = make_lab(*arguments, file=TWO_ADAPTERS + dcb)
    daemon = lab.daemon_pid()
    program = lab.start("a0", product.share(BUILD / "tests" / "verbs_check"), "--gtest_filter=Crowd.*")
    deadline = time.monotonic() + 2 * TIMEOUT
    while program.returncode is None and time.monotonic() < deadline:
        os.kill(daemon, signal.SIGSTOP)
        time.sleep(0.02)  # longer than the queue pairs' timeout
        os.kill(daemon, signal.SIGCONT)
        time.sleep(0.02)
    assert "[       OK ]" in program.wait().stdout
    for counters in (lab.adapter("a0", index)["counters"] for index in (0, 1)):
        assert counters["rx_bytes"] > 10**7
        assert counters["ack_timeouts"] == counters["retransmitted_packets"] == 0
