"""Debian's verbs programs, unmodified, within a rack and across the two racks."""

import re

import pytest

CLIENTS = pytest.mark.parametrize("client", ["a1", "b0"], ids=["one-rack", "two-racks"])


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab()


def bytes_received(lab):
    return lab.adapter("a0")["counters"]["rx_bytes"]


def bytes_sent(lab):
    return lab.adapter("a0")["counters"]["tx_bytes"]


def test_devinfo_shows_an_active_port_with_soft_roces_gids(lab):
    report = lab.run("b2", "ibv_devinfo", "-v").stdout
    assert "PORT_ACTIVE" in report
    assert re.search(r"link_layer:\s+Ethernet", report)
    assert re.search(r"GID\[\s*0\]:\s+fe80::[0-9a-f:]+, RoCE v2", report)
    assert re.search(rf"GID\[\s*1\]:\s+::ffff:{re.escape(lab.address('b2'))}, RoCE v2", report)


@CLIENTS
@pytest.mark.parametrize("waiting", [[], ["-e"]], ids=["polling", "events"])
@pytest.mark.parametrize("transport", ["rc", "uc", "ud", "srq"])
def test_pingpong(lab, transport, waiting, client):
    size = 2048 if transport == "ud" else 10000
    before = bytes_received(lab)
    program = f"ibv_{transport}_pingpong"
    server, _ = lab.pair("a0", client, program, "-g", 1, "-c", "-s", size, "-n", 200, *waiting)
    # The check only prints; it does not change the exit status.
    assert "invalid data" not in server.output
    assert bytes_received(lab) - before > 200 * size


@pytest.mark.parametrize("options", [["-g", 0], ["-g", 1, "-N"], ["-g", 1, "-m", 256]],
                         ids=["ipv6", "extended-qp", "smallest-mtu"])
def test_rc_pingpong_variants(lab, options):
    server, _ = lab.pair("a0", "b7", "ibv_rc_pingpong", "-c", "-s", 10000, "-n", 200, *options)
    assert "invalid data" not in server.output
    assert "200 iters" in server.output


@CLIENTS
@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("verb", ["send", "write", "read", "atomic"])
def test_perftest(lab, verb, measure, client):
    size = 8 if verb == "atomic" else 5000
    moved = bytes_sent if verb == "read" else bytes_received
    before = moved(lab)
    sized = [] if verb == "atomic" else ["-s", size]
    _, report = lab.pair("a0", client, f"ib_{verb}_{measure}", "-F", "-n", 100, *sized)
    assert re.search(rf"^\s*{size}\s+100\s", report.stdout, re.MULTILINE)
    # perftest passes even if no data moves.
    assert moved(lab) - before > 100 * size


@pytest.mark.parametrize("options", [
    "ib_write_bw -b -q 8", "ib_write_bw -c UC", "ib_write_bw -I 256 -s 200 -l 16", "ib_send_bw -c UD -s 4096",
    "ib_send_bw --use-srq -q 4", "ib_send_bw -e", "ib_read_bw -b -s 1048576 -n 32 -t 16",
    "ib_atomic_bw -A CMP_AND_SWAP",
])
def test_perftest_options(lab, options):
    before = lab.adapter("b0")["counters"]
    _, report = lab.pair("a0", "b0", *options.split(), "-F", *([] if "-n" in options else ["-n", 320]))
    assert "BW average" in report.stdout
    after = lab.adapter("b0")["counters"]
    assert after["tx_frames"] >= before["tx_frames"] + 320
    assert after["failed_completions"] == before["failed_completions"]
