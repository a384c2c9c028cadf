"""Every collective at every size up to 64 MiB, on each transport. `./dev test-collectives` runs it."""

import pytest

from jobs import TRANSPORTS, across_racks, check_transport, passes

COUNTS = [0, 1, 7, 8193, 16353, 262147, 16 * 1024 * 1024 + 1]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 16])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_collective(labs, ranks_program, transport, ranks):
    check_transport(labs, ranks_program, transport, ranks, *COUNTS)


@pytest.mark.parametrize("path", ["fast", "switched"])
def test_sixteen_ranks_in_two_racks(labs, ranks_program, path):
    passes(labs(path), 16, ranks_program, *COUNTS, "types", blades=across_racks(16))
