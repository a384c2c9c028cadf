"""Runs `cnuas sim`, which needs no lab, and finds the files that the tests feed it."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CNUAS = ROOT / "build" / "bin" / "cnuas"
EXAMPLES = ROOT / "examples" / "sim"
TOPOLOGY = EXAMPLES / "rails-32.topology"
CONF = EXAMPLES / "fabric.conf"
SIMAI = ROOT.parent / "shared" / "simai" / "data"

needs_simai_data = pytest.mark.skipif(not SIMAI.is_dir(), reason="../shared/simai/data is absent")


def sim(*arguments, status=0, env=None):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AS_")}
    done = subprocess.run([CNUAS, "sim", *map(str, arguments)], env={**variables, **(env or {})}, timeout=120,
                          capture_output=True, text=True, errors="replace")
    assert status is None or done.returncode == status, done.stderr
    return done


def run(*arguments, **options):
    return json.loads(sim("run", *arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    done = sim(*arguments, status=2, **options)
    assert done.stdout == ""
    return done.stderr


def files(trace, topology=TOPOLOGY, conf=CONF):
    return ["-w", trace, "-n", topology, "-c", conf]


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def hand_written(tmp_path, text):
    hosts = f'[topology]\ncategory = "SimAiFile"\nfile = "{TOPOLOGY}"\n'
    return write(tmp_path / "scenario.toml", hosts + text)


def manifest_of(result):
    return dict(field.split("=", 1) for field in result["manifest"].split(" "))


def trace_text(*records, header="model_parallel_NPU_group: 8 ep: 1"):
    return f"HYBRID_TRANSFORMER_FWD_IN_BCKWD {header}\n{len(records)}\n" + "".join(
        record.replace(" ", "\t") + "\n" for record in records)


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)
