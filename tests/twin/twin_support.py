"""Runs `cnuas timing` and `cnuas facility` where they need no lab."""

import json

from harness import ROOT, refusal_of as refusal, without_lab as cnuas, write

CAMPUS = ROOT / "examples" / "campus.toml"
TIMING = ROOT / "examples" / "timing"
# Each piece of it means something to one of USD, XML, CSV, TOML or a terminal.
HOSTILE = '=1+2,"a";</text><script>&amp;\\ @x@ \'é漢\n\x1b[2J\x7f'
HOSTILE_SHOWN = HOSTILE.translate(dict.fromkeys(b"\n\x1b\x7f", "\ufffd"))


def report(*arguments):
    return json.loads(cnuas(*arguments, "--json").stdout)


def assert_refused_at(path, text, old, new, cause, *command, line_of=None):
    """Changes `old` to `new`, and expects the cause at that line, or at the one that holds `line_of`."""
    assert old in text
    changed = text.replace(old, new, 1)
    line = changed[:changed.index(line_of) if line_of else text.index(old)].count("\n") + 1
    message = refusal(*command, write(path, changed))
    assert f"{path}:{line}: " in message and cause in message, message


def hostile_campus(folder):
    """The example, with hostile names and two halls whose names differ only in what USD cannot hold."""
    text = CAMPUS.read_text()
    for name in ("Cnuas Ridge AI Campus", "DC1", "DH1", "a", "Stores", "Staff parking"):
        text = text.replace(f'"{name}"', json.dumps(HOSTILE))
    for name, other in (("DH2", "2 a"), ("DH3", "2-a"), ("DH4", "Roof"), ("DC2", "Plan")):
        text = text.replace(f'"{name}"', f'"{other}"')
    text = text.replace('"training"', json.dumps(HOSTILE)).replace(".training", "." + json.dumps(HOSTILE))
    return write(folder / "hostile.toml", text)
