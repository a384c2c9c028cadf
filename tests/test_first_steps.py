"""What a newcomer types, and the slips that they make."""

import re

import pytest


@pytest.mark.parametrize("server, port", [("ibv_rc_pingpong -g 1", 18515), ("rping -s", 7174)])
def test_wait_returns_only_for_a_listener_on_that_blade_and_port(lab, server, port):
    assert "nothing listens on a0" in lab.cnuas("wait", "a0", "--timeout", 0, check=False).stderr
    lab.start("a0", *server.split())
    lab.cnuas("wait", "a0", "--port", port)
    assert lab.cnuas("wait", "a0", "--port", port + 1, "--timeout", 0, check=False).returncode == 1
    assert lab.cnuas("wait", "a1", "--timeout", 0, check=False).returncode == 1


@pytest.mark.parametrize("typed, message", [
    ("stauts", "there is no command 'stauts'; did you mean 'status'?"),
    ("up --blade=a0", "there is no option '--blade'; did you mean '--blades'?"),
    ("sim run --reprot x.html", "there is no option '--reprot'; did you mean '--report'?"),
    ("blade a0 stop", "BLADE is required; the form is `cnuas blade stop BLADE`"),
    ("shelf mains off", "the form is `cnuas shelf mains RACK STATE`"),
    ("shelf load", "the form is `cnuas shelf load RACK [WATTS]`"),
    ("addr a0 a1", "a1; the form is `cnuas addr BLADE`"),
])
def test_a_slip_on_the_command_line_gets_the_right_form(make_lab, typed, message):
    run = make_lab(up=False).cnuas(*typed.split(), check=False)
    assert run.returncode == 2
    assert run.stderr.startswith("cnuas: ") and message in run.stderr


def test_ports_that_cannot_carry_their_adapters_get_a_warning(make_lab):
    lab = make_lab(up=False)
    file = lab.write("lab.toml",
                     'version = 1\nlink_layer = "ib"\n[[rack]]\nname = "a"\nport_mode = "ethernet"\n')
    assert "a0 speaks ib, which the port_mode of switch a" in lab.cnuas("lab", "check", file).stderr


def test_a_cut_link_is_named_by_rdma_cm_and_a_mended_one_is_not_shown_as_blocked(lab):
    lab.cnuas("switch", "link", "a", 8, "down")
    lab.run("b0", "rping", "-c", "-a", "a0", check=False)
    assert f"no adapter with the address {lab.address('a0')}" in lab.cnuas("nic", "b0").stdout
    assert not lab.json("switch", "link", "a", 8, "up")["ports"][0]["blocked"]


def test_nic_shows_a_queue_pair_by_the_number_that_its_program_printed(lab):
    server = lab.serve("a0", "stdbuf", "-oL", "ibv_rc_pingpong", "-g", 1, ready="PSN")
    assert re.search(r"QPN (0x\w+)", server.stdout)[1] in lab.cnuas("nic", "a0").stdout
