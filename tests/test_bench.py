"""How `./dev bench` judges its rows, on made-up ones."""

import pytest
from bench import limits, report
from bench.figures import Figure, Skipped, Unavailable
from tools.validate.junit import count_cases
from tools.validate.record import Outcome


@pytest.fixture(autouse=True)
def machine_half_as_fast(monkeypatch):
    monkeypatch.setattr(limits, "_compress", lambda: 2 * limits.SECONDS_TO_COMPRESS)
    monkeypatch.setattr(limits, "_start_programs", lambda: 0)
    limits.slowness.cache_clear()
    yield
    limits.slowness.cache_clear()


def latency(value):
    return Figure("latency", value, "us", "<=", 10, limit=20)


def run(*attempts):
    remaining = iter(attempts)
    return report.run("made-up", lambda: next(remaining))


@pytest.mark.parametrize("row, verdict", [
    (latency(10), "met"), (latency(20), "missed"), (latency(21), "REGRESSED"),
    (latency(float("nan")), "REGRESSED"),
    (Figure("rate", 4, "GB/s", ">=", 5, limit=3), "missed"),
    (Figure("rate", 2, "GB/s", ">=", 1, limit=3), "REGRESSED"),
    (Figure("drops", 1, "frames", "<=", 0), "REGRESSED")])
def test_only_a_row_past_its_limit_fails(row, verdict):
    assert report.verdict_on(row) == verdict
    assert run([row], [row]).failed == (verdict == "REGRESSED")


def test_a_row_must_regress_twice_to_fail():
    assert not run([latency(30), latency(5)], [latency(5), latency(30)]).failed
    assert run([latency(30), latency(5)], [latency(30), latency(5)]).failed


def test_a_slower_machine_moves_only_the_limits_that_have_no_peer():
    assert (limits.time_alone(1), limits.rate_alone(6)) == pytest.approx((6, 1))
    assert (limits.time_beside(5, 1), limits.rate_beside(6, 1)) == (10, 3)


def test_what_is_missing_is_skipped_and_what_breaks_fails(tmp_path):
    def ends_with(error):
        yield latency(15)
        yield Skipped("large", "no trace")
        raise error

    lacking, broken = run(ends_with(Unavailable("no QEMU"))), run(ends_with(RuntimeError("it crashed")))
    assert (lacking.failed, broken.failed) == (False, True)
    assert report.summary([lacking]).splitlines() == [
        "missed: made-up: latency", "skipped: made-up: large", "skipped: made-up: the rest",
        "0 met, 1 missed, 2 skipped, 0 regressed"]
    report.write_junit([lacking, broken], tmp_path / "bench.xml")
    count_cases(tmp_path, counted := Outcome("bench", "speed", ""))
    assert (counted.passed, counted.skipped, counted.failed) == (2, 3, 1)
