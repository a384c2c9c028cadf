"""Makes the same random verbs and rdma_cm calls on a host-mode blade and on Linux's Soft-RoCE, and compares.

tests/differential makes the calls. Soft-RoCE stands for Linux's RDMA core, which every adapter is behind.
"""

import re
from collections import Counter

from guests import SLOW
from harness import BUILD

# Each is a call, Linux's outcome and ours, as patterns, and the reason why they may differ.
ALLOWED = [
    (r"^ibv_modify_qp .* (mtu-0|pkey-beyond|too-many-peer-reads)", "ok", "EINVAL",
     "The core leaves these values to the driver. Soft-RoCE does not look at them, and mlx5 refuses them."),
    (r"^ibv_modify_srq #\d+ size", "EINVAL", "ok",
     "Soft-RoCE keeps the srq_limit that it was given at creation, which the manual says is ignored."),
    (r"\+ALT_PATH|but-on-demand|but-XRC", "EINVAL", "EOPNOTSUPP",
     "Neither has the feature. The manual promises this errno for all that the adapter lacks."),
    (r" RESET>RTR ", "EINVAL", "ENODATA|EPERM", "Two things are wrong, and each names the other first."),
    (r"-foreign", "ENODEV", "EADDRNOTAVAIL", "Linux remembers the interface of an earlier, failed bind."),
    (r"^ibv_reg_mr .* inaccessible", "ok", "EFAULT",
     "Linux 6.1 forces its way into PROT_NONE pages for a region that is only read."),
    (r"^rdma_join_multicast \w+ unicast", "ok", "EINVAL",
     "Linux joins an address that is no group's, and refuses only the queue pair's attachment."),
]


def episodes_in(output):
    """By number, the list of each one's calls and their outcomes."""
    parts = re.split(r"^episode (\d+)\n", output, flags=re.MULTILINE)
    return {int(number): [tuple(line.split(" = ")) for line in text.splitlines()]
            for number, text in zip(parts[1::2], parts[2::2])}


def is_allowed(call, on_linux, here):
    return any(re.search(calls, call) and re.fullmatch(theirs, on_linux) and re.fullmatch(ours, here)
               for calls, theirs, ours, _ in ALLOWED)


def compare(on_linux, here):
    """Gives an episode's calls that ended alike, and the first difference that is not allowed."""
    same = []
    for (call, theirs), (own_call, ours) in zip([*on_linux, ("the end", "")], [*here, ("the end", "")]):
        if (call, theirs) == (own_call, ours):
            same.append((call, ours))
        elif call != own_call or not is_allowed(call, theirs, ours):
            return same, f"Linux: {call} = {theirs}; here: {own_call} = {ours}"
        elif "ok" in (theirs, ours):
            break  # the two are no longer in the same state
    return same, None


def check_against_linux(lab, host_blade, soft_roce_blade, first, count):
    program = lab.product.share(BUILD / "tests" / "random_calls")
    as_user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    guest = lab.start(soft_roce_blade, *as_user, program, first, count)
    here = episodes_in(lab.run(host_blade, program, first, count, timeout=SLOW).stdout)
    on_linux = episodes_in(guest.wait(timeout=4 * SLOW).stdout)
    assert list(here) == list(on_linux) == list(range(first, first + count))

    outcomes, differences = Counter(), []
    for number, calls in on_linux.items():
        same, difference = compare(calls, here[number])
        outcomes.update(outcome.split(" ")[0] for _, outcome in same)
        differences += [f"episode {number}: {difference}"] if difference else []
    assert not differences, "\n".join(differences[:40])
    # So that it cannot pass by comparing next to nothing.
    assert outcomes["ok"] > 10 * count and outcomes["EINVAL"] > 3 * count and outcomes["none"] == 0, outcomes
    assert set(outcomes) >= {"EPERM", "EACCES", "EBUSY", "RDMA_CM_EVENT_REJECTED",
                             "RDMA_CM_EVENT_DISCONNECTED"}
