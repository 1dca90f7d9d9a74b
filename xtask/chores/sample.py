"""Simulates a halo-exchange solver on a ring of ranks, and writes its Paraver trace.

The run has two faults to find. Rank 2 owns 40% more cells than the others, so they wait for it
in MPI_Allreduce. Rank 5 packs its halo slowly, so ranks 4 and 6 wait for it in MPI_Wait.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from chores import SAMPLES
from chores.tracer import COMMUNICATOR, IS_ROOT, PHASE, RECEIVE_SIZE, SEND_SIZE, Rank, Tracer

OVERLOADED_RANK, LATE_SENDER = 2, 5
WORLD = 1


def collective(
    ranks: list[Rank], name: str, line: int, size: int, communicator: int = WORLD
) -> None:
    """Nobody leaves before the last rank has come. A broadcast's root is the first rank."""
    until = max(rank.now for rank in ranks) + 9_000 + size // 10
    for rank in ranks:
        arguments = [(SEND_SIZE, size), (RECEIVE_SIZE, size)]
        if name == "MPI_Bcast":
            is_root = rank is ranks[0]
            arguments = [(SEND_SIZE, size * is_root), (RECEIVE_SIZE, size * (not is_root))]
            arguments += [(IS_ROOT, 1)] * is_root
        rank.mpi(name, line, until, [*arguments, (COMMUNICATOR, communicator)])


def transfer_ns(sender: Rank, receiver: Rank, size: int) -> int:
    return 600 + size // 12 if sender.host == receiver.host else 4_000 + size // 3


def set_up(tracer: Tracer) -> None:
    for rank in tracer.ranks:
        rank.start(tracer.about(60_000, 0.9))
        rank.enter("main")
        rank.mpi("MPI_Init", 142, 700_000)
        rank.phase("Setup")
        rank.mpi("MPI_Comm_split", 147, 760_000)
        rank.enter("read_mesh")
    tracer.ranks[0].work(450_000, 0.7)
    collective(tracer.ranks, "MPI_Bcast", 31, 256)
    for number, host in enumerate(tracer.hosts, WORLD + 1):
        host[0].work(tracer.about(300_000), 0.7)
        collective(host, "MPI_Bcast", 38, 1 << 20, number)
    for rank in tracer.ranks:
        rank.leave()


def exchange_halos(tracer: Tracer) -> None:
    ranks = tracer.ranks
    posted, sent = {}, {}
    for rank in ranks:
        rank.phase("Exchange")
        rank.enter("exchange_halos")
        for tag in (0, 1):
            posted[rank, tag] = rank.mpi("MPI_Irecv", 57 + tag)[0]
        with rank.inside("pack"):
            slow = rank.number == LATE_SENDER
            rank.work(tracer.about(620_000 if slow else 110_000), 0.2 if slow else 1.1)
        for tag in (0, 1):
            sent[rank, tag] = rank.mpi("MPI_Isend", 63 + tag)
    for rank in ranks:
        # Tag 0 travels up the ring with two layers of cells, and tag 1 down with one.
        for tag, side in enumerate((-1, 1)):
            sender = ranks[(rank.number + side) % len(ranks)]
            size = (16_384 + 2_048 * (sender.number % 4)) * (2 - tag)
            send = sent[sender, tag]
            _, received = rank.mpi("MPI_Wait", 68 + tag, send[1] + transfer_ns(sender, rank, size))
            sender.message(rank, send, (posted[rank, tag], received), size, tag)
        rank.mpi("MPI_Waitall", 72)
        rank.leave()


def solver_step(tracer: Tracer) -> None:
    exchange_halos(tracer)
    for rank in tracer.ranks:
        cells = 1.4 if rank.number == OVERLOADED_RANK else 1.0
        rank.phase("Compute")
        with rank.inside("relax"):
            rank.work(tracer.about(1_900_000 * cells, 0.06), 2.3)
        rank.phase("Reduce")
        rank.enter("residual")
        rank.work(tracer.about(220_000 * cells), 1.4)
    collective(tracer.ranks, "MPI_Allreduce", 118, 8)
    for rank in tracer.ranks:
        rank.leave()


def shuffle_step(tracer: Tracer) -> None:
    """Each rank trades particles with its 26 neighbours in a cube: a step of mostly messages."""
    ranks = tracer.ranks
    edge = round(len(ranks) ** (1 / 3))
    around = (-1, 0, 1)
    offsets = [(z * edge + y) * edge + x for z in around for y in around for x in around]
    offsets.remove(0)
    for rank in ranks:
        rank.work(tracer.about(400_000, 0.3), 1.8)
    ready = [rank.now for rank in ranks]
    done = max(ready) + 60_000
    for rank in ranks:
        entered, left = rank.mpi("MPI_Waitall", 96, done)
        for tag, offset in enumerate(offsets):
            sender = ranks[(rank.number - offset) % len(ranks)]
            start = ready[sender.number] + 500 + 700 * tag
            send = start, start + tracer.about(400, 0.5)
            sender.message(rank, send, (entered, left), 48 * tracer.about(200, 0.9), tag)


def simulate(
    prv: Path,
    ranks: int = 8,
    ranks_per_host: int = 4,
    size: int = 200_000,
    step: Callable[[Tracer], None] = solver_step,
) -> None:
    """Writes `prv` and its side files, taking steps until the records pass `size` bytes."""
    with tempfile.TemporaryFile("w+", dir=prv.parent) as body:
        tracer = Tracer(body, ranks, ranks_per_host)
        set_up(tracer)
        for rank in tracer.ranks:
            rank.enter("solve")
        while body.tell() < size:
            step(tracer)
            tracer.flush(min(rank.state_began for rank in tracer.ranks))
        for rank in tracer.ranks:
            rank.leave()
            rank.mark((PHASE, 0))
        last = max(rank.now for rank in tracer.ranks)
        for rank in tracer.ranks:
            rank.mpi("MPI_Finalize", 163, last + 150_000)
            rank.leave()
            rank.stop()
        tracer.finish(prv)


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask sample", description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=SAMPLES / "halo.prv")
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--bytes", type=int, default=200_000, help="roughly the size of the .prv")
    args = parser.parse_args()
    simulate(args.output, args.ranks, size=args.bytes)


if __name__ == "__main__":
    main()
