"""Choosing a transport, and its mixes with routing and faults. Its rules are tested beside its code."""

import itertools

import pytest
from sim_support import CONF, EXAMPLES, TOPOLOGY, changed, files, hand_written, refusal, run, sim, write

ALL_TO_ALL = ["-n", TOPOLOGY, "--set=collective=all-to-all", "--set=size=2M", "--set=nccl.pxn=false"]
INCAST = "".join(f"[[flow]]\nsource = {gpu}\nsink = 0\ntraffic = {{ size = 4_000_000 }}\n"
                 for gpu in (8, 16, 24))
MIXES = [("hpcc", "ecmp"), *itertools.product(["dcqcn-sr", "nscc"], ["ecmp", "spray", "adaptive"])]


def outcome(*arguments):
    result = run(*arguments)
    return result["finish_ns"], result["peak_queue_bytes"], result["trimmed_packets"]


@pytest.mark.parametrize("transport, routing", MIXES)
def test_every_mix_finishes_under_every_fault_at_once(transport, routing):
    result = run(*ALL_TO_ALL, f"--set=transport={transport}", f"--set=routing={routing}", "--set=pfc=false",
                 "--set=queue_pairs=2", "--set=loss_rate=0.002", "--set=link_down=36:52:30us",
                 "--set=flapping_link=37:53:20us:30us:100us:3", "--set=slow_link=38:54:8")
    assert result["status"] == "finished" and result["delivered_bytes"] == result["payload_bytes"]
    assert result["retransmitted_packets"] > 0 and result["pfc_frames"] == 0


@pytest.mark.parametrize("transport", ["dcqcn-sr", "hpcc", "nscc"])
def test_run_without_a_timer_says_what_it_waits_for(transport):
    done = sim("run", *ALL_TO_ALL, f"--set=transport={transport}", "--set=loss_rate=0.05",
               "--set=retransmit_timeout_ns=0", status=1)
    assert "no timer to send it again (the link from" in done.stderr


def test_table_and_settings_mean_the_same_and_a_setting_wins(tmp_path):
    plain = hand_written(tmp_path, INCAST)
    dcqcn, usual = outcome(plain), outcome(plain, "--set=transport=nscc")
    short = outcome(plain, "--set=transport=nscc", "--set=nscc.queue_bdps=0.5", "--set=nscc.target_delay=2us")
    hpcc = outcome(plain, "--set=transport=hpcc")
    assert short[1] < usual[1] < dcqcn[1] and usual[2] > 0 == dcqcn[2]

    chosen = hand_written(tmp_path, INCAST + '[transport]\nname = "nscc"\n'
                                             'nscc = { queue_bdps = 0.5, target_delay = "2us" }\n')
    assert outcome(chosen) == short
    assert outcome(chosen, "--set=transport=dcqcn") == dcqcn
    assert outcome(chosen, "--set=CC_MODE=3") == hpcc
    assert " trimmed" in sim("run", chosen).stdout


def test_hpcc_keeps_to_the_target_of_a_conf_or_a_setting(tmp_path):
    flow = hand_written(tmp_path, "[[flow]]\nsource = 8\nsink = 0\ntraffic = { size = 45_000_000 }\n")
    at_full_rate = 5000 * (9000 + 52 + 42) * 8 / 100
    for settings in ["CC_MODE=3", "U_TARGET=0.5"], ["transport=hpcc", "hpcc.target_load=0.5"]:
        finish = run(flow, *(f"--set={setting}" for setting in settings))["finish_ns"]
        assert finish == pytest.approx(2 * at_full_rate, rel=0.02)

    trace = EXAMPLES / "moe-32.trace"
    conf = write(tmp_path / "conf", changed(CONF.read_text(), "CC_MODE 1", "CC_MODE 3\nMULTI_RATE 0"))
    by_conf = outcome(*files(trace, conf=conf))
    assert by_conf == outcome(*files(trace), "--set=transport=hpcc", "--set=MULTI_RATE=0")
    assert by_conf != outcome(*files(trace))


@pytest.mark.parametrize("settings, message", [
    ("transport=nssc", "nscc"),
    ("transport=hpcc routing=spray", "must keep to one path; use routing=ecmp"),
    ("transport=hpcc HAS_WIN=0", "set HAS_WIN=1"),
    ("transport=hpcc MULTI_RATE=1", "a rate for each hop is not modelled"),
    ("CC_MODE=3 U_TARGET=95", "--set U_TARGET: U_TARGET is a share of a link's rate"),
    ("transport=nscc CC_MODE=3", "give only one of the two"),
    ("transport=nscc pfc=true", "NSCC trims packets in place of pausing links"),
    ("transport=nscc nscc.ecn_min=0.9", "above nscc.ecn_max"),
    ("hpcc.target_load=0", "--set hpcc.target_load: must be a number from 0.01 to 1"),
])
def test_mix_that_makes_no_sense_is_refused(settings, message):
    assert message in refusal("run", *ALL_TO_ALL, *(f"--set={setting}" for setting in settings.split()))


def test_file_names_the_place_of_a_mistake_and_of_what_has_no_effect(tmp_path):
    assert "scenario.toml:5: transport.nscc.queue_bdps: must be a number" in refusal(
        "run", hand_written(tmp_path, "[transport.nscc]\nqueue_bdps = 0\n" + INCAST))
    misspelt = hand_written(tmp_path, "[transport.hpcc]\ntarget_laod = 1\n" + INCAST)
    assert "target_load" in refusal("run", misspelt)
    notes = sim("run", hand_written(tmp_path, "[transport.hpcc]\nmax_stage = 5\n" + INCAST)).stderr
    assert "has no effect: it is for the transport hpcc, and this run has dcqcn" in notes
