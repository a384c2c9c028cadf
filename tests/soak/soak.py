"""Keeps checked transfers, connection churn and collectives going on every blade while links flap and
programs are killed: half of the time on RoCE, and half on InfiniBand. docs/soak.md says what must hold."""

import argparse
import functools
import random
import signal
import sys
import time
from contextlib import closing

from footprint import Footprint, accelerator_leftovers, adapter_leftovers, growth, measure_daemons
from harness import BUILD, Lab, Product
from workers import SoakFailure, Tally, Worker

BLADES = [f"{rack}{number}" for rack in "ab" for number in range(8)]
UPLINK = 8
# The connection manager repeats a lost request only after 6 s, and a storm may lose several.
PATIENCE = 60
# Allocators and pools keep what the busiest moment needed. Under load, programs are in mid-command.
GROWTH_AT_REST = Footprint(kib=4096, descriptors=0)
GROWTH_UNDER_LOAD = Footprint(kib=4096, descriptors=32)


class Soak:
    """One lab, which is up. Its methods raise SoakFailure."""

    def __init__(self, lab, seed, blades=BLADES, pause_ms=50, patience=PATIENCE, env=None):
        self.lab, self.blades, self.pause_ms, self.patience, self.env = lab, blades, pause_ms, patience, env
        # The faults have a stream of their own, so that restarts do not change their order.
        self.random, self.program_seeds = random.Random(seed), random.Random(f"programs {seed}")
        self.peer, self.rank = map(lab.product.share, (BUILD / "tests/soak_peer", BUILD / "tests/soak_rank"))
        self.daemon = lab.daemon_pid()
        self.tally = Tally()
        self.servers, transfers, churn = (
            [Worker(workload, [blade], functools.partial(self._start_peer, workload, blade), self.tally)
             for blade in blades] for workload in ("server", "transfers", "churn"))
        self.clients = transfers + churn
        self.job = Worker("collectives", blades, self._start_job, self.tally)
        self.running = []
        self.errors_allowed = False

    def run(self, seconds):
        """The first third warms the daemons up. Gives their footprints at rest, after that and at the end."""
        end = time.monotonic() + seconds
        busy_before, before = self._bout(end - seconds * 2 / 3, seconds)
        busy_after, _ = self._bout(end, seconds)
        if grown := growth(busy_before, busy_after, GROWTH_UNDER_LOAD):
            raise SoakFailure(f"not flat: under load, {'; '.join(grown)}")
        return before, self.check_flat_since(before)

    def _bout(self, end, seconds):
        storm, quiet = min(15, seconds / 5), min(5, seconds / 15)
        self.start()
        while True:
            self.storm(storm)
            self.recover()
            self.stay_quiet(quiet)
            if time.monotonic() + storm + quiet > end:
                break
        self.stay_quiet(end - time.monotonic())
        busy = measure_daemons(self.daemon, shared=False)
        self.stop()
        return busy, measure_daemons(self.daemon)

    def start(self):
        self.running = self.servers
        self._await("no progress", lambda: [f"{server}" for server in self.servers if not server.is_ready])
        self.running = [*self.servers, *self.clients, self.job]
        self._await_progress()

    def stay_quiet(self, seconds):
        self._tend_for(seconds)
        self._await_progress()

    def storm(self, seconds):
        self.errors_allowed = True
        end = time.monotonic() + seconds
        faults = [self._cut_blade, self._flap_blade, self._spoil_frames, self._cut_uplink,
                  self._cut_peer_link, self._kill_server, self._kill_client, self._kill_rank]
        while time.monotonic() < end:
            fault, = self.random.choices(faults, weights=(6, 3, 3, 1, 1, 3, 6, 1.5))
            self.tally.faults[fault.__name__.strip("_").replace("_", " ")] += fault() is not False
            self._tend_for(self.random.uniform(0, 0.5))

    def recover(self):
        self.lab.cnuas("fault", "clear")
        # The first time shows that every blade is back. By the second, nothing is left that began before.
        self._await_progress()
        self._await_progress()
        self.errors_allowed = False

    def stop(self):
        for worker in self.running:
            if worker not in self.servers:
                worker.stop()
        self.running = self.servers
        # A server lets go of a connection when it hears of its end, so this finds each end that was lost.
        self._await("left over", lambda: adapter_leftovers(self.lab, self.blades, only="qps"))
        for server in self.servers:
            server.stop()
        self.running = []
        self._await("left over",
                    lambda: adapter_leftovers(self.lab, self.blades) + accelerator_leftovers(self.lab))

    def check_flat_since(self, before, allowed=GROWTH_AT_REST):
        self._await("not flat", lambda: growth(before, measure_daemons(self.daemon), allowed))
        return measure_daemons(self.daemon)

    def _start_peer(self, workload, blade, **options):
        others = [other for other in self.blades if other != blade]
        return self.lab.start(blade, self.peer, workload, self.program_seeds.getrandbits(63), self.pause_ms,
                              *others, env=self.env, **options)

    def _start_job(self, **options):
        # CnuasLink's fast path, its switch, or RDMA between all ranks.
        path = self.program_seeds.choice([{}, {"NCCL_SHM_DISABLE": 1}, {"NCCL_P2P_DISABLE": 1}])
        return self.lab.spawn("cnuas", "launch", "--", self.rank, self.program_seeds.getrandbits(63),
                              self.pause_ms, env={**path, **(self.env or {})}, **options)

    def _tend_for(self, seconds):
        end = time.monotonic() + seconds
        while True:
            for worker in self.running:
                worker.tend(self.errors_allowed, self.patience)
            if time.monotonic() >= end:
                return
            time.sleep(0.05)

    def _await(self, check, complaints):
        # A little longer than a worker's patience, so that a hang is called one.
        deadline = time.monotonic() + self.patience + 1
        while remaining := complaints():
            if time.monotonic() > deadline:
                raise SoakFailure(f"{check}: {'; '.join(remaining)}")
            self._tend_for(0.05)

    def _await_progress(self):
        """Two rounds of each workload on each blade, since the first may have been under way."""
        self._tend_for(0)
        wanted = {(worker.workload, blade): self.tally.rounds[worker.workload, blade] + 2
                  for worker in self.running for blade in worker.blades}
        self._await("no progress", lambda: [" on ".join(key) for key, rounds in wanted.items()
                                            if self.tally.rounds[key] < rounds])

    def _add_fault(self, *options):
        self.lab.cnuas("fault", "add", self.random.choice(self.blades), *options,
                       "--for-ms", round(10 ** self.random.uniform(1, 3.4)))

    def _cut_blade(self):
        """Just after a packet, and so mostly in the middle of a message or a handshake."""
        packets = self.random.choice(["send", "write", "read-response", "management"])
        self._add_fault("--down", "--packets", packets, "--nth", self.random.randint(1, 20))

    def _flap_blade(self):
        self._add_fault("--flap-ms", self.random.randint(5, 200))

    def _spoil_frames(self):
        self._add_fault("--loss", 0.02, "--corrupt", 0.02, "--duplicate", 0.02, "--reorder", 0.02,
                        "--seed", self.random.getrandbits(31))

    def _cut_uplink(self):
        self.lab.cnuas("switch", "link", "a", UPLINK, "down")
        self._tend_for(self.random.uniform(0, 1.5))
        self.lab.cnuas("switch", "link", "a", UPLINK, "up")

    def _cut_peer_link(self):
        rack, port = self.random.choice(self.blades)
        self.lab.cnuas("link", "down", rack, port)
        self._tend_for(self.random.uniform(0, 0.5))
        self.lab.cnuas("link", "up", rack, port)

    def _kill_server(self):
        return self.random.choice(self.servers).kill_one(self.program_seeds)

    def _kill_client(self):
        return self.random.choice(self.clients).kill_one(self.program_seeds)

    def _kill_rank(self):
        return self.job.kill_one(self.program_seeds)


def describe(tally, before, after):
    for workload, size in sorted(tally.bytes.items()):
        rounds = [count for (name, _), count in tally.rounds.items() if name == workload]
        yield (f"{workload}: {sum(rounds):,} rounds (at least {min(rounds):,} on each blade), "
               f"{size / 1e6:,.1f} MB checked, {tally.errors[workload]:,} errors reported")
    yield "faults: " + ", ".join(f"{kind} {count}" for kind, count in sorted(tally.faults.items()))
    for name, old in before.items():
        yield (f"{name.split()[0]}: {old.kib:,} to {after[name].kib:,} KiB, "
               f"{old.descriptors} to {after[name].descriptors} descriptors")


def soak_one_lab(lab, link_layer, arguments):
    print(f"{link_layer}, seed {arguments.seed}:", flush=True)
    footprints = None
    try:
        soak = Soak(lab.up("--link-layer", link_layer), arguments.seed, pause_ms=arguments.pause_ms)
        footprints = soak.run(arguments.minutes * 30)
    except SoakFailure:
        print(lab.cnuas("why", check=False).output[-4000:], file=sys.stderr)
        raise
    finally:
        lab.close(show_log=not footprints)
    for line in describe(soak.tally, *footprints):
        print(f"  {line}", flush=True)


def give_up(number, _):
    raise SoakFailure("hang: the run is past its time" if number == signal.SIGALRM else "interrupted")


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1, help="of the faults and the programs' choices")
    parser.add_argument("--pause-ms", type=int, default=50, help="between a program's rounds; 0 is flat out")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 10_000 or not 0 <= arguments.pause_ms <= 1000:
        parser.error("--minutes must be above 0 and at most 10000, and --pause-ms from 0 to 1000")
    for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(round(arguments.minutes * 60) + 5 * PATIENCE)

    try:
        with closing(Product()) as product:
            for link_layer in ("roce", "ib"):
                soak_one_lab(Lab(product), link_layer, arguments)
    except SoakFailure as failure:
        print(f"soak: failed: {failure}")
        return 1
    print("soak: passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
