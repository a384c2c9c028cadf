"""Files as users really save them, and files that are wrong."""

import shutil

import pytest

from sim_support import (CONF, EXAMPLES, TOPOLOGY, by_simai, changed, digest, files, refusal, run, sim,
                         trace_text, write)

TRACE = trace_text("a -1 10 ALLGATHER 64000 10 NONE 0 10 ALLREDUCE 400000 100",
                   "b -1 1 NONE 0 1 NONE 0 1 NONE 0 100")
HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "spaces for tabs": lambda text: text.replace("\t", "   "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no final newline": str.rstrip,
}


def three_files(tmp_path, edit=lambda name, text: text):
    texts = {"trace": TRACE, "topology": TOPOLOGY.read_text(), "conf": CONF.read_text()}
    return by_simai(*(write(tmp_path / name, edit(name, text)) for name, text in texts.items()))


@pytest.mark.parametrize("habit", HABITS)
def test_habit_changes_nothing(habit, tmp_path):
    clean = run(*three_files(tmp_path))
    assert run(*three_files(tmp_path, lambda _, text: HABITS[habit](text))) == clean


@pytest.mark.parametrize("file, old, new, message", [
    ("trace", "\n2\n", "\n3\n", "trace:2: declares 3 records, but the file holds 2"),
    ("trace", "\n2\n", "\n999999999\n", "trace:2: the record count must be a whole number from 1 to 200000"),
    ("trace", "\t100\nb", "\nb", "the one on line 3 may have too few"),
    ("trace", "ALLGATHER", "ALGATHER", "trace:3: 'ALGATHER' is not a collective; did you mean 'ALLGATHER'?"),
    ("trace", "ALLGATHER", "ALLREDUCEALLTOALL", "trace:3: 'ALLREDUCEALLTOALL' names no group"),
    ("trace", "64000", "64,000", "trace:3: the forward size must be a whole number"),
    ("trace", "64000", "9" * 18, "from 0 to 1099511627776"),
    ("trace", "64000", "576000", "trace:3: the forward ALLGATHER of record 'a' has messages of 9000 bytes"),
    ("trace", "group: 8", "group: 5", "trace:1: TP 5 x EP 1 does not divide the topology's 32 GPUs"),
    ("trace", "ep: 1", "ep:4", "trace:1: 'ep:4' is not a header key"),
    ("trace", "ep: 1", "checkpoints: 1 0", "trace:1: checkpoints must be 0"),
    ("trace", "HYBRID_TRANSFORMER_FWD_IN_BCKWD", "DATA", "trace:1: the policy 'DATA' cannot be run"),
    ("topology", "56 8", "5600000 8", "topology:1: the node count must be a whole number from 1 to 40960"),
    ("topology", " 128 ", " 129 ", "ends after 128 of the 129 links"),
    ("topology", " 128 ", " 127 ", "topology:130: the first line declares 127 links, but more follows"),
    ("topology", "0 36 100Gbps", "0 99 100Gbps", "topology:4: a link's second node must be"),
    ("topology", "0 36 100Gbps", "0 32 100Gbps", "topology:4: nodes 0 and 32 are joined twice"),
    ("topology", "100Gbps", "100GB", "topology:4: a link's rate must be a rate such as"),
    ("topology", "0.0005ms", "0ms", "topology:4: a link's delay must be"),
    ("topology", "100Gbps", "50Gbps", "conf:18: KMIN_MAP has no entry for 50 Gb/s"),
    ("conf", "BUFFER_SIZE", "BUFER_SIZE", "conf:2: unknown key 'BUFER_SIZE'; did you mean 'BUFFER_SIZE'?"),
    ("conf", "VAR_WIN 1", "HAS_WIN 0", "conf:7: HAS_WIN was already set at"),
    ("conf", "VAR_WIN 1", "# VAR_WIN 1", "conf:7: SimAI.conf has no comments"),
    ("conf", "CC_MODE 1", "CC_MODE 7", "conf:9: CC_MODE 7 is TIMELY, which is not modelled"),
    ("conf", "RP_TIMER 300", "", "RP_TIMER is missing"),
    ("conf", "L2_ACK_INTERVAL 1", "", "so SimAI would take 0; add the line 'L2_ACK_INTERVAL 1'"),
])
def test_wrong_file_is_refused_by_line_and_cause(file, old, new, message, tmp_path):
    arguments = three_files(tmp_path, lambda name, text: changed(text, old, new) if name == file else text)
    assert message in refusal("run", *arguments)


def test_comment_that_simai_would_skip_too_changes_nothing(tmp_path):
    clean = run(*three_files(tmp_path))
    commented = write(tmp_path / "commented", "# for the lab\n" + CONF.read_text())
    assert run(*by_simai(tmp_path / "trace", TOPOLOGY, commented)) == clean


def test_what_simai_passes_over_is_said(tmp_path):
    arguments = three_files(tmp_path)
    write(tmp_path / "trace", changed(TRACE, "\n2\n", "\n1\n"))
    assert "trace:4: this is past the 1 records" in sim("run", *arguments).stderr


@pytest.mark.parametrize("arguments, message", [
    (["--set", "sead=1"], "did you mean 'seed'?"),
    (["--set", "slow_rank=32:2"], "there is no rank 32"),
    (["--set", "link_down=0:1:1ms"], "no link joins nodes 0 and 1; GPU 0 is joined to 32, 36"),
    (["--set", "LINK_DOWN=5 0 99"], "there is no node 99"),
    (["--set", "slow_rank=1:2", "--set", "slow_rank=1:3"], "rank 1 is given twice"),
    (["--set", "link_down=0:36:1ms", "--set", "link_down=36:0:2ms"], "is given twice"),
    (["--set", "BUFFER_SIZE=0"], "--set BUFFER_SIZE: BUFFER_SIZE must be"),
    (["--set", "pipeline_schedule=1f1b"], "needs fidelity"),
    (["--duration", "soon"], "--duration: must be a time"),
    (["--report", "/dev/null/report.html"], "cannot be written"),
])
def test_wrong_option_is_refused_before_the_run(arguments, message, tmp_path):
    assert message in refusal("run", *three_files(tmp_path), *arguments)


def test_file_in_the_wrong_place_is_told_where_it_goes(tmp_path):
    trace, scenario = write(tmp_path / "t", TRACE), EXAMPLES / "incast.toml"
    for arguments, message in [
        (files(trace, CONF, TOPOLOGY), "is a SimAI.conf, not a SimAI topology; give it with -c"),
        (files(trace, TOPOLOGY, TOPOLOGY), "is a SimAI topology, not a SimAI.conf; give it with -n"),
        (files(scenario), "is a scenario, not an AICB trace; give it by itself"),
        ([trace], "is an AICB trace, not a scenario; give it with -w"),
        (["-w", trace, "-c", CONF], "-n TOPOLOGY is missing"),
    ]:
        assert message in refusal("run", *arguments)


def test_refusal_comes_with_the_notes_that_explain_it(tmp_path):
    trace = write(tmp_path / "t", (EXAMPLES / "moe-32.trace").read_text().replace(" ep:", " EP:"))
    note = "'EP' is not a header key; it and its value are ignored, as in SimAI; did you mean 'ep'?"
    message = refusal("run", *by_simai(trace))
    assert note in message and "EP groups of one rank" in message
    assert note in sim("sweep", *by_simai(trace), "--vary", "seed=1", status=1).stderr


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "examples")


@pytest.mark.parametrize("example, old, new, message", [
    ("moe-imbalanced", "seed = 7", "sead = 7", ":3: sead: unknown key; did you mean 'seed'?"),
    ("moe-imbalanced", "version = 1", "version = 2", "reads scenarios up to version 1"),
    ("moe-imbalanced", '"megatron"', '"simai"', 'Days-only arm; use fidelity = "megatron"'),
    ("moe-imbalanced", '"imbalanced"', '"uniform"', 'needs expert_routing = "imbalanced"'),
    ("moe-imbalanced", "experts = 32", "experts = 24", "make experts a multiple of ep"),
    ("moe-imbalanced", "rank = 1024", "rank = 1000", "do not divide into tokens_per_rank * topk"),
    ("moe-imbalanced", "gpus = 32", "gpus = 64", "its all_gpus is 32, but the topology has gpus = 64"),
    ("moe-imbalanced", "[topology]", "[switch]\n[topology]",
     "takes [switch] from SimAI.conf and its trace; remove it"),
    ("moe-imbalanced", "conf = ", "send_lat_us = 3\nconf = ", "give all three"),
    ("moe-imbalanced", "conf = ", 'topology = "Spectrum-X_128g_8gps_100Gbps_A100"\nconf = ',
     "has gpus = 128, but"),
    ("pipeline", 'trace_sha256 = "', '# "', "the key 'trace_sha256' is missing"),
    ("overlap", 'after = "layer 1"', 'after = "layer 3"', "nothing is named 'layer 3'"),
    ("overlap", 'after = "layer 1"', 'after = "optimizer"', "goes round in a circle"),
    ("overlap", "[0, 8, 16, 24]", "[1]", "none of these hosts has one"),
    ("overlap", "[0, 8, 16, 24]", "[0, 32]", "compute[0].hosts[1]: must be from 0 to 31"),
    ("overlap", "stream = 1", "sinks = [8, 0, 24, 16]", "several rings"),
    ("overlap", "stream = 1", 'flow_type = "TCP"', "TCP flows are not modelled"),
    ("incast", "1_000_000", "1000", "raise switch.buffer_bytes"),
])
def test_wrong_scenario_is_refused(example, old, new, message, folder):
    path = folder / f"{example}.toml"
    assert message in refusal("run", write(path, changed(path.read_text(), old, new)))


def test_digest_mismatch_gives_both_digests_but_windows_line_ends_pass(folder):
    trace = folder / "moe-32.trace"
    pinned = digest(trace)
    write(trace, trace.read_text().replace("\n", "\r\n"))
    assert run(folder / "moe-imbalanced.toml", "--duration", "1us")["status"] == "stopped"
    write(trace, trace.read_text() + " ")
    message = refusal("run", folder / "moe-imbalanced.toml")
    assert pinned in message and digest(trace) in message


@pytest.mark.parametrize("line", [
    "ENABLE_QCN 0", "USE_DYNAMIC_PFC_THRESHOLD 0", "L2_BACK_TO_ZERO 1", "RATE_BOUND 0", "ACK_HIGH_PRIO 1",
    "ERROR_RATE_PER_LINK 0.1", "LINK_DOWN 0 1 2"])
def test_scenario_refuses_a_conf_that_days_would(line, folder):
    conf, scenario = folder / "fabric.conf", folder / "pipeline.toml"
    write(conf, conf.read_text() + line)
    write(scenario, changed(scenario.read_text(), digest(CONF), digest(conf)))
    assert f"fabric.conf:21: {line.split()[0]} must be" in refusal("run", scenario)


@pytest.mark.parametrize("file, cut, left", [("trace", 2, "'10'"), ("trace", 3, "'1'"), ("conf", 3, "'0'"),
                                             ("conf", 2, "'0.'")])
def test_a_file_cut_inside_its_last_number_is_refused_and_a_newline_says_that_it_is_meant(file, cut, left,
                                                                                          tmp_path):
    def ending(end):
        return three_files(tmp_path, lambda name, text: text[:-cut] + end if name == file else text)

    assert f"ends in {left} with no newline" in refusal("run", *ending(""))
    assert run(*ending("\n"))["status"] == "finished"


def test_a_last_number_that_only_differs_needs_no_newline_and_a_cut_error_rate_is_refused(tmp_path):
    assert run(*three_files(tmp_path, lambda name, text: text[:-4] + "20" if name == "trace" else text))
    lossy = TOPOLOGY.read_text().replace(" 0\n", " 0.001\n")
    arguments = three_files(tmp_path, lambda name, text: lossy[:-2] if name == "topology" else text)
    assert "ends in '0.00' with no newline" in refusal("run", *arguments)
