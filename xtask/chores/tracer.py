"""Records a simulated MPI run as a Paraver trace, with the types and states that Extrae uses."""

import random
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TextIO

APPLICATION, INSTRUCTIONS, CYCLES = 40000001, 42000050, 42000059
POINT_TO_POINT, COLLECTIVE, OTHER_MPI = 50000001, 50000002, 50000003
SEND_SIZE, RECEIVE_SIZE, IS_ROOT, COMMUNICATOR = 50100001, 50100002, 50100003, 50100004
FUNCTION, CALLER, CALLER_LINE, PHASE = 60000019, 70000001, 80000001, 1000

RUNNING, NOT_CREATED = 1, 2
STATES = {
    0: ("Idle", "117,195,255"),
    RUNNING: ("Running", "0,0,255"),
    NOT_CREATED: ("Not created", "255,255,255"),
    8: ("Wait/WaitAll", "235,0,0"),
    10: ("Immediate Send", "255,0,255"),
    11: ("Immediate Receive", "100,100,177"),
    13: ("Group Communication", "255,144,26"),
    15: ("Others", "192,224,0"),
}

# Event type, value and state.
MPI_CALLS = {
    "MPI_Isend": (POINT_TO_POINT, 3, 10),
    "MPI_Irecv": (POINT_TO_POINT, 4, 11),
    "MPI_Wait": (POINT_TO_POINT, 5, 8),
    "MPI_Waitall": (POINT_TO_POINT, 6, 8),
    "MPI_Bcast": (COLLECTIVE, 7, 13),
    "MPI_Allreduce": (COLLECTIVE, 10, 13),
    "MPI_Comm_split": (OTHER_MPI, 23, 15),
    "MPI_Init": (OTHER_MPI, 31, 15),
    "MPI_Finalize": (OTHER_MPI, 32, 15),
}

# The type's label, and that of its value 0 where values have labels.
TYPES = {
    PHASE: ("Solver phase", "No phase"),
    APPLICATION: ("Application", "End"),
    INSTRUCTIONS: ("PAPI_TOT_INS [Instr completed]", None),
    CYCLES: ("PAPI_TOT_CYC [Total cycles]", None),
    POINT_TO_POINT: ("MPI Point-to-point", "Outside MPI"),
    COLLECTIVE: ("MPI Collective Comm", "Outside MPI"),
    OTHER_MPI: ("MPI Other", "Outside MPI"),
    SEND_SIZE: ("Send Size in MPI Global OP", None),
    RECEIVE_SIZE: ("Recv Size in MPI Global OP", None),
    IS_ROOT: ("Root in MPI Global OP", None),
    COMMUNICATOR: ("Communicator in MPI Global OP", None),
    FUNCTION: ("User function", "End"),
    CALLER: ("Caller at level 1", "End"),
    CALLER_LINE: ("Caller line at level 1", "End"),
}

CYCLES_PER_NS = 2.4
IPC_WHILE_POLLING = 0.9

Pairs = Iterable[tuple[int, int]]


class Tracer:
    """Collects the ranks' records, and writes them in order of time."""

    def __init__(self, body: TextIO, ranks: int, ranks_per_host: int) -> None:
        self.body = body
        self.ranks_per_host = ranks_per_host
        # Of the module's methods, only `random` keeps its sequence across Python versions.
        self.random = random.Random(1).random
        self.pending: list[tuple[int, str]] = []
        self.values: dict[int, dict[str, int]] = {event_type: {} for event_type in TYPES}
        self.ranks = [Rank(self, number) for number in range(ranks)]
        self.hosts = [self.ranks[i : i + ranks_per_host] for i in range(0, ranks, ranks_per_host)]

    def about(self, amount: float, spread: float = 0.1) -> int:
        return int(amount * (1 + spread * (2 * self.random() - 1)))

    def labelled(self, event_type: int, label: str) -> tuple[int, int]:
        values = self.values[event_type]
        return event_type, values.setdefault(label, len(values) + 1)

    def flush(self, before: int) -> None:
        """Writes the records older than `before`; no rank may add an older one later."""
        self.pending.sort(key=itemgetter(0))
        count = bisect_left(self.pending, before, key=itemgetter(0))
        self.body.writelines(line for _, line in self.pending[:count])
        del self.pending[:count]

    def header(self, duration: int) -> str:
        """The first line, then the communicators: the world, and one for each host."""
        cpus = ",".join(str(len(host)) for host in self.hosts)
        tasks = ",".join(f"1:{rank.host + 1}" for rank in self.ranks)
        groups = [self.ranks, *self.hosts]
        layout = f"{len(self.hosts)}({cpus}):1:{len(self.ranks)}({tasks}),{len(groups)}"
        lines = [f"#Paraver (16/03/2026 at 09:30):{duration}_ns:{layout}"]
        for number, group in enumerate(groups, 1):
            members = ":".join(str(rank.number + 1) for rank in group)
            lines.append(f"c:1:{number}:{len(group)}:{members}")
        return "\n".join(lines) + "\n"

    def pcf(self) -> str:
        sections = [
            ["DEFAULT_OPTIONS", "LEVEL    THREAD", "UNITS    NANOSEC"],
            ["DEFAULT_SEMANTIC", "THREAD_FUNC    State As Is"],
            ["STATES", *(f"{n}    {name}" for n, (name, _) in STATES.items())],
            ["STATES_COLOR", *(f"{n}    {{{colour}}}" for n, (_, colour) in STATES.items())],
        ]
        for event_type, (label, zero) in TYPES.items():
            section = ["EVENT_TYPE", f"0    {event_type}    {label}"]
            if zero:
                values = sorted((n, name) for name, n in self.values[event_type].items())
                section += ["VALUES", *(f"{n}    {name}" for n, name in [(0, zero), *values])]
            sections.append(section)
        return "\n\n".join("\n".join(section) for section in sections) + "\n"

    def row(self) -> str:
        hosts = [f"node{n + 1:02}" for n in range(len(self.hosts))]
        levels = {
            "CPU": [f"{r.number % self.ranks_per_host + 1}.{hosts[r.host]}" for r in self.ranks],
            "NODE": hosts,
            "THREAD": [f"THREAD 1.{rank.number + 1}.1" for rank in self.ranks],
        }
        return "\n".join(
            f"LEVEL {level} SIZE {len(names)}\n" + "".join(f"{name}\n" for name in names)
            for level, names in levels.items()
        )

    def finish(self, prv: Path) -> None:
        duration = max(rank.now for rank in self.ranks)
        self.flush(duration + 1)
        self.body.seek(0)
        with prv.open("w") as file:
            file.write(self.header(duration))
            file.writelines(self.body)
        prv.with_suffix(".pcf").write_text(self.pcf())
        prv.with_suffix(".row").write_text(self.row())


class Rank:
    """One process with its own clock. Between MPI calls it is in the state Running."""

    def __init__(self, tracer: Tracer, number: int) -> None:
        self.tracer = tracer
        self.number = number
        self.host = number // tracer.ranks_per_host
        self.place = f"{number + 1}:1:{number + 1}:1"
        self.now = self.state_began = 0
        self.instructions = self.cycles = 0
        self.functions: list[str] = []

    def start(self, delay: int) -> None:
        self.now = delay
        self.end_state(NOT_CREATED)
        self.mark(self.tracer.labelled(APPLICATION, "Begin"))

    def stop(self) -> None:
        self.mark((APPLICATION, 0))
        self.end_state(RUNNING)

    def work(self, ns: int, ipc: float) -> None:
        cycles = self.tracer.about(ns * CYCLES_PER_NS, 0.01)
        self.now += ns
        self.cycles += cycles
        self.instructions += self.tracer.about(cycles * ipc, 0.03)

    def mark(self, *pairs: tuple[int, int]) -> None:
        """A probe in the user's code, which takes a moment of its own."""
        self.work(self.tracer.about(250), 1.0)
        self.events(pairs)

    def phase(self, name: str) -> None:
        self.mark(self.tracer.labelled(PHASE, name))

    def enter(self, function: str) -> None:
        self.functions.append(function)
        self.mark(self.tracer.labelled(FUNCTION, function))

    def leave(self) -> None:
        self.functions.pop()
        self.mark((FUNCTION, 0))

    @contextmanager
    def inside(self, function: str) -> Iterator[None]:
        self.enter(function)
        yield
        self.leave()

    def mpi(self, name: str, line: int, until: int = 0, arguments: Pairs = ()) -> tuple[int, int]:
        """Makes a call that returns no sooner than `until`; gives its enter and exit times."""
        tracer = self.tracer
        event_type, value, state = MPI_CALLS[name]
        tracer.values[event_type][name] = value
        self.work(tracer.about(400), 1.0)
        entered = self.now
        self.end_state(RUNNING)
        caller = tracer.labelled(CALLER, self.functions[-1])
        caller_line = tracer.labelled(CALLER_LINE, f"{line} (halo.c)")
        self.events([(event_type, value), *arguments, caller, caller_line])
        self.work(max(until - entered, 0) + tracer.about(2_500, 0.4), IPC_WHILE_POLLING)
        self.end_state(state)
        self.events([(event_type, 0)])
        return entered, self.now

    def message(
        self, to: "Rank", send: tuple[int, int], receive: tuple[int, int], size: int, tag: int
    ) -> None:
        """`send` and `receive` each hold a logical and a physical time."""
        line = f"3:{self.place}:{send[0]}:{send[1]}:{to.place}:{receive[0]}:{receive[1]}"
        self.tracer.pending.append((send[1], f"{line}:{size}:{tag}\n"))

    def events(self, pairs: Pairs) -> None:
        """Counters give the increase since the rank's previous reading."""
        pairs = [*pairs, (INSTRUCTIONS, self.instructions), (CYCLES, self.cycles)]
        self.instructions = self.cycles = 0
        text = ":".join(f"{event_type}:{value}" for event_type, value in pairs)
        self.tracer.pending.append((self.now, f"2:{self.place}:{self.now}:{text}\n"))

    def end_state(self, state: int) -> None:
        line = f"1:{self.place}:{self.state_began}:{self.now}:{state}\n"
        self.tracer.pending.append((self.state_began, line))
        self.state_began = self.now
