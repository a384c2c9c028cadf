"""What a benchmark reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parent.parent
CNUAS = ROOT / "build" / "bin" / "cnuas"


@dataclass(frozen=True)
class Figure:
    """One measurement. `target` is in the same unit, and may have been worked out from the peer's."""

    name: str
    value: float
    unit: str
    must_be: Literal[">=", "<="]
    target: float
    peer: str = ""  # what the target rests on, such as "1.7 x UCX over TCP at 1.05 GB/s"

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.must_be == ">=" else self.value <= self.target


class Unavailable(Exception):
    """The benchmark cannot run here; the message names what is missing."""
