"""The record on disk."""

import dataclasses
import json
import subprocess
from pathlib import Path

from .formats import as_csv, as_latex, as_markdown
from .record import Record
from .tables import tables_of

SUMS = "SHA256SUMS"


def _replace(path: Path, text: str) -> None:
    """Whole or not at all, since the runner may be killed at any moment."""
    draft = path.with_name(".draft")
    draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    draft.replace(path)


def save(record: Record, folder: Path) -> None:
    """It is called before each suite too. That suite's files do not exist yet, so the sums stay true."""
    tables = tables_of(record)
    title = f"Validation of Cnuas: {record.verdict}"
    fields = {"verdict": record.verdict, **dataclasses.asdict(record)}
    _replace(folder / "record.json", json.dumps(fields, indent=2) + "\n")
    _replace(folder / "summary.md", as_markdown(title, tables))
    _replace(folder / "summary.tex", as_latex(title, tables))
    for table in tables:
        _replace(folder / f"{table.name}.csv", as_csv(table))
    files = sorted(path.relative_to(folder) for path in folder.rglob("*")
                   if path.is_file() and path.name != SUMS)
    # In a session of its own, so that Ctrl-C spares it.
    sums = subprocess.check_output(["sha256sum", "--", *files], cwd=folder, text=True, start_new_session=True)
    _replace(folder / SUMS, sums)
