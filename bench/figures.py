"""What a benchmark reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parent.parent
CNUAS = ROOT / "build" / "bin" / "cnuas"


@dataclass(frozen=True)
class Figure:
    """One measurement, with the target that we aim for and the limit past which it has regressed.

    Both are in the value's unit. Take the limit of a speed from bench.limits. Without one, the target is the
    limit, which suits what no processor changes: a count, a size, or the error of a simulated time.
    """

    name: str
    value: float
    unit: str
    must_be: Literal[">=", "<="]
    target: float
    peer: str = ""  # what the target rests on, such as "1.7 x UCX over TCP at 1.05 GB/s"
    limit: float | None = None

    def _is_within(self, bound: float) -> bool:
        return self.value >= bound if self.must_be == ">=" else self.value <= bound

    @property
    def fails_past(self) -> float:
        return self.target if self.limit is None else self.limit

    @property
    def met(self) -> bool:
        return self._is_within(self.target)

    @property
    def regressed(self) -> bool:
        return not self._is_within(self.fails_past)


@dataclass(frozen=True)
class Skipped:
    """Stands in for rows that cannot be measured here, where the rest of a benchmark can go on."""

    name: str
    reason: str


class Unavailable(Exception):
    """The benchmark cannot run here; the message names what is missing. Not for a program that fails."""
