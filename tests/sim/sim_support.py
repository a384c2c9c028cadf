"""Runs `cnuas sim`, which needs no lab, and finds the files that the tests feed it."""

import hashlib
import json

import pytest
from harness import BUILD, ROOT, refusal_of, without_lab, write

CNUAS = BUILD / "bin" / "cnuas"
EXAMPLES = ROOT / "examples" / "sim"
TOPOLOGY = EXAMPLES / "rails-32.topology"
CONF = EXAMPLES / "fabric.conf"
SIMAI = ROOT.parent / "shared" / "simai" / "data"

needs_simai_data = pytest.mark.skipif(not SIMAI.is_dir(), reason="../shared/simai/data is absent")


def sim(*arguments, **options):
    return without_lab("sim", *arguments, **options)


def run(*arguments, **options):
    return json.loads(sim("run", *arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    return refusal_of("sim", *arguments, **options)


def files(trace, topology=TOPOLOGY, conf=CONF):
    return ["-w", trace, "-n", topology, "-c", conf]


def by_simai(*paths):
    return [*files(*paths), "--fidelity", "simai"]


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
