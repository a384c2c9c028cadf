"""What each part must do once it is installed, however it got there.

A `site` runs a script as an unprivileged user in an empty directory, and gives its output. Cnuas is on its
PATH, and $PREFIX is where it was installed.
"""

import json
import subprocess

from harness import ROOT, Lab

PARTS = ["host", "sim", "gpu", "guest", "manage", "web"]
LIBRARIES_SAY = "1 device, NCCL 219, OpenSHMEM 1.5"


def script_command(script):
    return ["bash", "-e", "-o", "pipefail", "-c", script]


def site_at(product, prefix, on_path=None, timeout=120):
    """A site on this machine, with nothing of the build on its PATH."""
    lab = Lab(product)
    variables = {"PREFIX": prefix, "PATH": f"{on_path or prefix / 'bin'}:/usr/bin:/bin"}

    def site(script):
        return lab.shell(*script_command(script), env=variables, timeout=timeout).output
    return site


def check_host(site):
    shown = site("cnuas demo")
    assert "1000 round trips of 4 KiB" in shown and "10000 RDMA writes of 64 KiB" in shown
    assert "Next: cnuas up" in shown


def check_sim(site):
    site('examples=$PREFIX/share/cnuas/examples\n'
         'cnuas sim run "$examples/sim/pipeline.toml" --report report.html && grep -q "<svg" report.html\n'
         'cnuas timing run "$examples/timing/training-step.toml"\n'
         'cnuas facility build "$examples/campus.toml" -o campus.usda && grep -q "^#usda" campus.usda')
    assert "nic" in site("cnuas timing profile")


def check_gpu(site):
    shown = site('cnuas-cc "$PREFIX/share/cnuas/examples/collectives/train.cu" -lnccl -o train\n'
                 'cnuas run --blades a0,b0 -- cnuas launch -- ./train 2')
    assert "loss" in shown


def check_guest(site):
    shown = site("cnuas run --mode guest --blades a0,b0 -- "
                 '"$PREFIX/share/cnuas/examples/ci/pair.sh" ibv_rc_pingpong -g 1 -c -n 100')
    assert shown.count("100 iters") == 2 and "invalid data" not in shown


def check_manage(site):
    shown = site("cnuas run --manage --blades a0 -- sh -c 'cnuas shelf status --json >shelf && cnuas bmc'")
    assert "https://" in shown
    assert json.loads(site("cat shelf"))["shelves"][0]["psus"]


def check_web(site):
    """bash is the client, because a bare system has no other."""
    shown = site(r"""
        coproc cnuas serve --json --campus "$PREFIX/share/cnuas/examples/campus.toml"
        trap "kill $COPROC_PID" EXIT
        read -r -d '}' announced <&"${COPROC[0]}"
        field() { sed -n "s/.*\"$1\": *\"\?\([^\",]*\).*/\1/p" <<<"$announced"; }
        for path in / /app.js /campus/viewer.js /openapi.json; do
          exec 3<>"/dev/tcp/127.0.0.1/$(field port)"
          printf 'GET %s HTTP/1.0\r\nHost: 127.0.0.1:%s\r\nAuthorization: Bearer %s\r\n\r\n' \
            "$path" "$(field port)" "$(field token)" >&3
          cat <&3
        done""")
    assert shown.count(" 200 OK") == 4, shown[:2000]
    assert "<html" in shown and "/api/v1/switch/link" in shown


CHECKS = {part: globals()[f"check_{part}"] for part in PARTS}


def files_that_name_the_checkout(prefix):
    found = subprocess.run(["grep", "-rlF", f"{ROOT}/", prefix], capture_output=True, text=True)
    return found.stdout.splitlines()


# What is typed before Tab, and what the shell must make of it. A lab with a0 and b0 is up.
COMPLETIONS = {
    "cnuas doc": "cnuas doctor",
    "cnuas sim swe": "cnuas sim sweep",
    "cnuas switch cou": "cnuas switch counters",
    "cnuas switch counters a --po": "cnuas switch counters a --port",
    "cnuas up --manage --link-layer r": "cnuas up --manage --link-layer roce",
    "cnuas addr --device rxe0 b": "cnuas addr --device rxe0 b0",
    "cnuas exec a0 -- ibv_rc_ping": "cnuas exec a0 -- ibv_rc_pingpong",
    "cnuas decode capt": "cnuas decode capture.pcap",
    "cnuas-cc -linei": "cnuas-cc -lineinfo",
    "cnuaslink-cli tele": "cnuaslink-cli telemetry",
}


def complete_at_a_terminal(site, shell, setup):
    """Types each line and Tab, and then has the shell print the line in place of running it."""
    keys = "".join(f"{typed}\t\x01echo \x05 >>completed\n" for typed in COMPLETIONS)
    site(f"touch capture.pcap\ncat >keys <<'END'\n{setup}\n{keys}exit\nEND\n"
         f"TERM=xterm cnuas run --blades a0,b0 -- script -qc '{shell}' /dev/null <keys")
    return dict(zip(COMPLETIONS, (line.rstrip("=") for line in site("cat completed").splitlines())))
