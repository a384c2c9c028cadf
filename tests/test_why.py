"""`cnuas why`, `exec`'s last words and `exec --trace`, for mistakes made through the system's libibverbs."""

import re
import signal
import subprocess
import time

import pytest
from harness import BUILD, TWO_ADAPTERS, wait_until

# The mistake, the cause and status at the end that meets it, and words that the explanation must hold.
FAILURES = [
    ("nobodys-gid", "wrong_gid", "ETIMEDOUT", ["No adapter in the lab has the GID", ".0.200"]),
    ("other-blades-gid", "wrong_gid", "RETRY_EXC_ERR",
     ["which is a1 rxe1", "{b} on a0 rxe1", ".0.4 in ah_attr"]),
    ("wrong-gid-at-peer", "wrong_gid", "RETRY_EXC_ERR", ["At the peer, give GID", ".0.1 in ah_attr"]),
    ("wrong-qp", "wrong_qp_number", "RETRY_EXC_ERR", ["Set dest_qp_num to {b}"]),
    ("wrong-qp-at-peer", "wrong_qp_number", "RETRY_EXC_ERR", ["At the peer, set dest_qp_num to {a}"]),
    ("psn-ahead", "wrong_psn", "RETRY_EXC_ERR", ["rq_psn of 0xfffff0", "sq_psn of 0x1234"]),
    ("psn-behind", "wrong_psn", "RETRY_EXC_ERR", ["sq_psn of 0xff0000"]),
    ("unequal-mtu", "unequal_mtu", "REM_INV_REQ_ERR", ["4096 here, but 1024", "IBV_MTU_1024"]),
    ("unequal-mtu-read", "unequal_mtu", "BAD_RESP_ERR", ["512 here, but 1024"]),
    ("peer-in-init", "peer_not_ready", "RETRY_EXC_ERR", ["{b} on a0 rxe1", "still in INIT"]),
    ("peer-destroyed", "peer_gone", "RETRY_EXC_ERR", ["has been destroyed"]),
    ("no-receive", "no_receive", "RNR_RETRY_EXC_ERR", ["has 0 receives posted", "rnr_retry is 3"]),
    ("small-receive", "receive_too_small", "REM_INV_REQ_ERR", ["longer than its 100 bytes"]),
    ("bad-rkey", "bad_key", "REM_ACCESS_ERR", ["key 0xbad00", "no region or window has that key"]),
    ("bad-lkey", "bad_key", "LOC_PROT_ERR", ["key 0xbad00"]),
    ("bad-range", "bad_range", "REM_ACCESS_ERR",
     ["key {rkey} does not cover 5000 bytes", "is 1048576 bytes at"]),
    ("region-not-writable", "missing_access", "REM_ACCESS_ERR", ["flag IBV_ACCESS_REMOTE_WRITE"]),
    ("buffer-not-writable", "missing_access", "LOC_PROT_ERR", ["flag IBV_ACCESS_LOCAL_WRITE"]),
    ("qp-not-writable", "missing_access", "REM_INV_REQ_ERR",
     ["qp_access_flags lacks IBV_ACCESS_REMOTE_WRITE"]),
    ("missing-attribute", "missing_attribute", "EINVAL", ["ibv_modify_qp", "also needs IBV_QP_ACCESS_FLAGS"]),
    ("send-after-disconnect", "flushed", "WR_FLUSH_ERR", ["moved the queue pair to ERR"]),
]

HANGS = [
    ("endless-rnr", "endless_rnr", ["rnr_retry of 7 means for ever", "has 0 receives posted"]),
    ("no-timeout", "wrong_qp_number", ["timeout of 0 means for ever", "Set dest_qp_num to"]),
    ("never-armed", "unarmed_cq", ["has never been armed"]),
    ("armed-too-late", "unarmed_cq", ["armed only afterwards"]),
    ("polled-then-asleep", "unarmed_cq", ["has never been armed"]),
    ("polled-then-armed", "unarmed_cq", ["armed only afterwards"]),
    ("nothing-signalled", "full_send_queue", ["all 16 places", "IBV_SEND_SIGNALED"]),
]


@pytest.fixture(scope="module")
def shared_lab(make_module_lab):
    return make_module_lab(file=TWO_ADAPTERS)


@pytest.fixture(scope="module")
def mistakes(product):
    return product.share(BUILD / "tests" / "verbs_mistakes")


def entries_of(lab, program):
    return [entry for entry in lab.json("why", "--since", 0)["entries"] if entry["process"] == program.pid]


def words_of(entry):
    return " ".join(entry[member] or "" for member in ("what", "why", "remedy"))


def expect_explained(lab, program, cause, status, phrases):
    numbers = dict(re.findall(r"(\w+)=(0x\w+)", program.stdout))
    entry = entries_of(lab, program)[-1]
    assert (entry["cause"], entry["status"].removeprefix("IBV_WC_")) == (cause, status), entry
    assert (entry["blade"], entry["device"]) == ("a0", "rxe0")
    if entry["kind"] == "completion":
        assert f"status {entry['status_number']}\n" in program.stdout and entry["qp"] == int(numbers["a"], 16)
    for phrase in phrases:
        assert phrase.format(**numbers) in words_of(entry)
    assert program.returncode == 1 and entry["what"] in program.stderr and entry["remedy"] in program.stderr
    return entry


@pytest.mark.parametrize("mistake, cause, status, phrases", FAILURES, ids=[case[0] for case in FAILURES])
def test_a_mistake_is_named(shared_lab, mistakes, mistake, cause, status, phrases):
    expect_explained(shared_lab, shared_lab.run("a0", mistakes, mistake, check=False), cause, status, phrases)


def test_infiniband_mistakes_are_named(make_lab, mistakes):
    lab = make_lab("--link-layer", "ib", file=TWO_ADAPTERS)
    program = lab.run("a0", mistakes, "wrong-lid", check=False)
    expect_explained(lab, program, "wrong_lid", "RETRY_EXC_ERR",
                     ["LID 999, which no adapter has", f"Give LID {lab.adapter('a0', 1)['lid']} in ah_attr"])
    program = lab.run("a0", mistakes, "nobodys-gid", check=False)
    expect_explained(lab, program, "wrong_gid", "RETRY_EXC_ERR", ["which a0 rxe1 does not have"])


@pytest.mark.parametrize("breakage, cause, phrase", [
    ("switch link a 3 down", "link_down", "`cnuas switch link a 3 up`"),
    ("fault add a0 --device rxe1 --down", "injected_fault",
     "Fault 1 (--down) on a0 rxe1 has taken its link down"),
    ("fault add a0 --loss 1 --direction in", "injected_fault", "on a0 rxe0 has dropped"),
])
def test_a_broken_link_is_named(make_lab, mistakes, breakage, cause, phrase):
    lab = make_lab(file=TWO_ADAPTERS)
    program = lab.start("a0", mistakes, "on-cue", stdin=subprocess.PIPE).wait_for_output("connected")
    lab.cnuas(*breakage.split())
    program.popen.stdin.close()
    entry = expect_explained(lab, program.wait(check=False), cause, "RETRY_EXC_ERR", [phrase])
    assert (entry["peer"]["device"], entry["peer"]["state"]) == ("rxe1", "RTS")


def test_a_link_down_between_racks_is_named_for_stock_programs(lab):
    pingpong = ["ibv_rc_pingpong", "-g", 1, "-e", "-n", 10**8]
    server = lab.serve("a0", *pingpong)
    client = lab.start("b0", *pingpong, "a0")
    client.wait_until(lambda: lab.adapter("a0")["counters"]["rx_frames"] > 100, "traffic")
    lab.cnuas("switch", "link", "b", 8, "down")
    loser, = wait_until(lambda: [end for end in (server, client) if end.returncode][:1], "one end to fail")
    assert "(12)" in loser.stderr and "the link on port 8 of switch b is down" in loser.stderr
    for blade in ("a0", "b0"):
        assert "cnuas switch link b 8 up" in lab.cnuas("why", blade).stdout
    assert "No completion has failed" in lab.cnuas("why", "a1").stdout
    late = lab.run("b1", "rping", "-c", "-a", lab.address("a1"), check=False)
    assert "No path leads from b1 rxe0 to a1 rxe0" in late.stderr


@pytest.mark.parametrize("mistake, cause, phrases", HANGS, ids=[case[0] for case in HANGS])
def test_a_hang_is_explained_while_it_lasts_and_afterwards(shared_lab, mistakes, mistake, cause, phrases):
    program = shared_lab.start("a0", mistakes, mistake).wait_for_output("stuck")
    entry, = program.wait_until(lambda: entries_of(shared_lab, program), "the hang to be noticed")
    assert (entry["kind"], entry["cause"], entry["ongoing"]) == ("hang", cause, True)
    assert all(phrase in words_of(entry) for phrase in phrases), entry
    assert entry["id"] in shared_lab.json("why", "--last", 0)["ongoing"]
    program.kill()
    wait_until(lambda: entry["id"] not in shared_lab.json("why")["ongoing"], "the hang to end")
    after, = entries_of(shared_lab, program)
    assert (after["id"], after["ongoing"]) == (entry["id"], False)


def test_a_hang_is_kept_though_nobody_asked_until_it_was_killed(shared_lab, mistakes):
    def naks():
        return shared_lab.adapter("a0")["counters"]["rnr_naks_received"]

    before = naks()
    program = shared_lab.start("a0", mistakes, "endless-rnr")
    # Each is at least 10 ms after the last.
    program.wait_until(lambda: naks() > before + 110, "retries")
    program.kill()
    entry, = wait_until(lambda: entries_of(shared_lab, program), "the entry")
    assert entry["cause"] == "endless_rnr"


@pytest.mark.parametrize("mistake, cause, phrase", [
    ("wrong-qkey", "wrong_qkey", "its Q_Key is 0x1234, and the queue pair's is 0x99"),
    ("datagram-to-nobody", "wrong_qp_number", "which does not exist"),
    ("datagram-without-receive", "no_receive", "no receive was posted"),
])
def test_a_datagram_that_vanishes_is_explained(shared_lab, mistakes, mistake, cause, phrase):
    since = shared_lab.json("why")["last_id"]
    program = shared_lab.start("a0", mistakes, mistake)
    entry, = program.wait_until(lambda: shared_lab.json("why", "--since", since)["entries"], "the drop")
    program.kill()
    assert (entry["id"], entry["kind"], entry["cause"], entry["device"]) == (since + 1, "drop", cause, "rxe1")
    assert phrase in entry["what"] and abs(entry["time"] - time.time()) < 60


def test_exec_speaks_only_for_a_program_that_fails(shared_lab, mistakes):
    assert shared_lab.run("a0", mistakes, "none").stderr == ""
    assert shared_lab.run("a0", mistakes, "bad-lkey", check=False, env={"CNUAS_WHY": 0}).stderr == ""
    aborted = shared_lab.run("a0", mistakes, "abort", check=False)
    assert aborted.returncode == -signal.SIGABRT and "need IBV_ACCESS_LOCAL_WRITE as well" in aborted.stderr


def test_working_programs_leave_nothing_to_explain(lab):
    lab.pair("a0", "b0", "ibv_rc_pingpong", "-g", 1, "-e", "-n", 50)
    lab.pair("a0", "b0", "ibv_ud_pingpong", "-g", 1, "-n", 50)
    assert lab.json("why") == {"entries": [], "left_out": 0, "ongoing": [], "made": 0, "last_id": 0}


@pytest.mark.parametrize("probe", ["probe-upwards", "probe-downwards", "probe-feature", "probe-then-work",
                                   "probe-then-work-and-tidy", "fall-back-and-go-on"])
def test_what_a_program_only_tried_for_is_not_blamed(shared_lab, mistakes, probe):
    program = shared_lab.run("a0", mistakes, probe, check=False)
    assert (program.returncode, program.stderr, entries_of(shared_lab, program)) == (3, "", [])
    assert "was refused" in str(shared_lab.adapter("a0", int("work" in probe))["mishaps"][-1])


def test_a_second_try_before_a_good_end_leaves_no_entry(shared_lab, mistakes):
    made = shared_lab.json("why")["made"]
    program = shared_lab.run("a0", mistakes, "fall-back-and-end-well")
    wait_until(lambda: not entries_of(shared_lab, program), "the entry to be taken back")
    assert shared_lab.json("why")["made"] == made + 1


@pytest.mark.parametrize("mistake, blamed", [("too-much-inline", True), ("checked-late", True),
                                             ("too-deep-after-a-trial", True), ("one-of-two-queues", True),
                                             ("too-much-inline-after-a-trial", True), ("only-drained", True),
                                             ("outlived", False), ("outlived-by-work", False)])
def test_a_refusal_is_blamed_unless_the_program_went_on(shared_lab, mistakes, mistake, blamed):
    program = shared_lab.run("a0", mistakes, mistake, check=False)
    entry, = entries_of(shared_lab, program)
    assert (entry["cause"], entry["went_on"]) == ("bad_argument", not blamed)
    assert (entry["what"] in program.stderr) == blamed


def test_a_program_that_polls_is_not_called_hung_while_it_does_other_work(shared_lab, mistakes):
    busy = shared_lab.start("a0", mistakes, "polled-then-busy").wait_for_output("stuck")
    later = shared_lab.start("a0", mistakes, "never-armed")
    later.wait_until(lambda: entries_of(shared_lab, later), "a younger hang to be noticed")
    assert entries_of(shared_lab, busy) == []
    busy.kill()
    later.kill()


def test_a_program_that_ends_well_has_not_hung(make_lab, mistakes):
    lab = make_lab(file=TWO_ADAPTERS)
    program = lab.start("a0", mistakes, "finish-untidily", stdin=subprocess.PIPE)
    program.wait_until(lambda: entries_of(lab, program), "it to look hung")
    program.popen.stdin.close()
    program.wait()
    wait_until(lambda: not lab.adapter("a0", 1)["qps"], "its queue pairs to go")
    assert lab.json("why")["entries"] == []


@pytest.mark.parametrize("mistake, is_slow", [("late-receive", True), ("late-receive-short-timer", False)])
def test_a_long_rnr_timer_is_named_though_nothing_fails(shared_lab, mistakes, mistake, is_slow):
    def naks():
        return shared_lab.adapter("a0")["counters"]["rnr_naks_received"]

    before = naks()
    program = shared_lab.start("a0", mistakes, mistake, stdin=subprocess.PIPE)
    program.wait_until(lambda: naks() > before, "the receiver's refusal")
    program.popen.stdin.close()
    assert (program.wait(check=False).returncode, program.stderr) == (3, "")
    entries = entries_of(shared_lab, program)
    assert [(entry["kind"], entry["cause"]) for entry in entries] == [("stall", "rnr_stall")] * is_slow
    assert all("min_rnr_timer of 26 makes a sender wait 82 ms" in entry["what"] for entry in entries)


def test_a_child_that_uses_its_ended_parents_memory_is_told(shared_lab, mistakes):
    parent = shared_lab.run("a0", mistakes, "ended-parent")
    wait_until(lambda: "such as its forked child" in parent.stderr, "the child's last words")
    entry, = entries_of(shared_lab, parent)
    assert (entry["cause"], entry["status"]) == ("unmapped_memory", "IBV_WC_LOC_PROT_ERR")


@pytest.mark.parametrize("flags, post", [([], "ibv_post_send"), (["-N"], "ibv_wr_send")])
def test_trace_logs_each_verb_and_completion(shared_lab, flags, post):
    pingpong = ["ibv_rc_pingpong", "-d", "rxe0", "-g", 1, "-n", 5, "-r", 8, "-s", 777, *flags]
    server = shared_lab.serve("a1", *pingpong)
    client = shared_lab.cnuas("exec", "--trace", "a2", "--", *pingpong, "a1")
    assert server.wait().stderr == ""
    (own, own_psn), (peer, _) = [(int(qp, 16), int(psn, 16))
                                 for qp, psn in re.findall(r"QPN (\w+), PSN (\w+)", client.stdout)]
    lines = [line.split(f" a2[{client.pid}] ")[1] for line in client.stderr.splitlines()]

    def count(pattern):
        return sum(re.match(pattern, line) is not None for line in lines)

    assert count("ibv_open_device") > 0
    assert count(r"ibv_reg_mr addr=0x\w+ length=777 access=0x1 = handle=1 lkey=") == 1
    assert count(f"ibv_create_qp qp_type=RC max_send_wr=1 max_recv_wr=8 .* qp_num={own:#x}$") == 1
    assert count(f"ibv_modify_qp .*qp_state=RTR dgid=::ffff:{shared_lab.address('a1')} .*_num={peer:#x}") == 1
    assert count(f"ibv_modify_qp .*qp_state=RTS sq_psn={own_psn:#x}") == 1
    assert count(f"{post} qp_num={own:#x} wr_id=0x2") == 5
    assert count(f"completion qp_num={own:#x} wr_id=0x2 status=0 SEND") == 5
    assert count(f"completion qp_num={own:#x} wr_id=0x1 status=0 RECV byte_len=777") == 5
    assert count("ibv_post_recv") >= 8 and count("ibv_destroy_qp handle=1") == 1


def test_trace_shows_refusals_and_failed_completions(shared_lab, mistakes):
    def trace(mistake):
        return shared_lab.cnuas("exec", "--trace", "a0", "--", mistakes, mistake, check=False).stderr

    assert "qp_state=INIT pkey_index=0 port_num=1 = EINVAL\n" in trace("missing-attribute")
    assert re.search(r"WRITE .* rkey=0xbad00\n.* completion .* status=10\n", trace("bad-rkey"))


def test_rdma_cm_with_no_subnet_manager(make_lab):
    lab = make_lab("--link-layer", "ib", "--no-sm", "--blades", "a0,b0")
    lab.run("b0", "rping", "-c", "-a", "a0", check=False)
    assert "cnuas subnet manager on" in lab.cnuas("why", "b0").stdout
