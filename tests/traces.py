"""Seeded Paraver traces. Any `VARIANTS` seeds in a row give every variant of the header."""

import random
from dataclasses import dataclass

VARIANTS = 12
NESTING_TYPES = (50000001, 60000019, 7001)
REPLACING_TYPES = (60000006, 90)
NUMBER_TYPES = (42000050, 200, 3000000000)

PCF = """\
STATES
0    Idle
1    Running
5\tSynchronización

EVENT_TYPE
9   50000001    MPI Point-to-point
VALUES
0   Outside MPI
1   MPI_Send
2   MPI_Recv
3   MPI_Isend
EVENT_TYPE
0   60000019    User function
0   7001        Solver: phase
VALUES
0   End
1   assemble
2   solve
3   "exchange"

EVENT_TYPE
0   90  Worker
0   60000006  Lock
VALUES
1   acquiring
2   held
3   releasing

# A comment.
EVENT_TYPE
7   42000050    PAPI_TOT_INS

EVENT_TYPE
0   200     Bandwidth (GB/s)
PRECISION 2
"""


@dataclass
class Trace:
    prv: bytes
    pcf: bytes | None
    row: bytes | None
    duration_ns: int
    unit_ns: int

    def write(self, folder, stem="in"):
        """Writes the files, and returns the path of the `.prv`."""
        for extension in ("prv", "pcf", "row"):
            if (content := getattr(self, extension)) is not None:
                (folder / f"{stem}.{extension}").write_bytes(content)
        return folder / f"{stem}.prv"


def generate(seed, steps=60, odd=False):
    """A trace that Paraver loads, with `steps` moments a thread, many of them at equal times.

    An `odd` one also has records out of order, lone exits, lines that are no records, and may
    lack a side file.
    """
    rng = random.Random(seed)
    suffix, unit_ns = [("_ns", 1), ("", 1000), ("_us", 1000), ("_ms", 1000000)][seed % 4]
    resources, cpus_of_node = [
        ("2(2,3)", {1: [1, 2], 2: [3, 4, 5]}),
        ("2", {1: [1], 2: [2]}),
        ("0", {seed % 2: []}),
    ][seed % 3]
    apps = [
        [(rng.randint(1, 2), rng.choice(list(cpus_of_node))) for _ in range(rng.randint(2, 4))]
        for _ in range(1 + seed // 4 % 3)
    ]
    threads = [
        f"{rng.choice([0, *cpus_of_node[node]])}:{app}:{task}:{thread}"
        for app, tasks in enumerate(apps, 1)
        for task, (count, node) in enumerate(tasks, 1)
        for thread in range(1, count + 1)
    ]
    duration = 2 * steps
    timed = [line for at in threads for line in thread_lines(rng, at, threads, steps, odd)]
    records = [line.encode() for _, line in sorted(timed, key=lambda record: record[0])]
    if odd:
        records = with_oddities(rng, records)

    communicators = [] if seed % 6 == 2 else ["c:1:1:2:1:2", "c:1:2:1:-1", "C:1:3:1:2"]
    communicators += ["i:1:4:1:1:3:2"] * (seed % 6 == 1)
    colon, separator = ":" * (seed % 5 == 1), ",:"[seed % 2]
    shapes = (",".join(f"{count}:{node}" for count, node in tasks) for tasks in apps)
    listed = separator.join(f"{len(tasks)}{colon}({shape})" for tasks, shape in zip(apps, shapes))
    date = ["01/02/2020 at 10:30", "26/01/04 at 16:35"][seed % 2]
    length = f"{duration:020}" if seed % 5 == 3 else duration
    count = f",{len(communicators)}" if communicators or seed % 4 == 0 else ""
    header = f"#Paraver ({date}):{length}{suffix}:{resources}:{len(apps)}:{listed}{count}"
    prv = b"".join(line + b"\n" for line in [*map(str.encode, [header, *communicators]), *records])

    nodes = "" if resources == "0" else "LEVEL NODE SIZE 2\nfirst\nsecond\n\n"
    names = "".join(f"worker {index}\n" for index in range(len(threads)))
    row = f"{nodes}LEVEL THREAD SIZE {len(threads)}\n{names}"
    pcf, row = (None if odd and rng.random() < 0.2 else text.encode() for text in (PCF, row))
    return Trace(prv, pcf, row, duration * unit_ns, unit_ns)


def thread_lines(rng, at, threads, steps, odd):
    """One thread's records, each with its time."""
    depth = dict.fromkeys(NESTING_TYPES + REPLACING_TYPES, 0)
    times = sorted(rng.choices(range(2 * steps), k=steps))
    for time, until in zip(times, [*times[1:], 2 * steps]):
        if rng.random() < 0.7:
            yield time, f"1:{at}:{time}:{until}:{rng.choice([0, 1, 5, 77])}"
        pairs = [pair(rng, depth, odd) for _ in range(rng.randint(1, 4))]
        yield time, f"2:{at}:{time}:{':'.join(pairs)}"
        if rng.random() < 0.3:
            sender = f"{at}:{max(time - 1, 0)}:{time}"
            receiver = f"{rng.choice(threads)}:{time}:{until}"
            yield time, f"3:{sender}:{receiver}:{rng.randrange(1 << 40)}:{rng.randint(-1, 9)}"
    # Some calls are left open.
    for event_type, open_calls in depth.items():
        for _ in range(open_calls if rng.random() < 0.8 else 0):
            yield 2 * steps, f"2:{at}:{2 * steps}:{event_type}:0"


def pair(rng, depth, odd):
    event_type = rng.choice(NESTING_TYPES + REPLACING_TYPES + NUMBER_TYPES)
    if event_type in NUMBER_TYPES:
        extremes = [0, -1, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64 - 1]
        return f"{event_type}:{rng.choice([*extremes, rng.randrange(10 ** rng.randint(1, 19))])}"
    leaves = rng.random() < (0.3 * depth[event_type] or 0.1 * odd)
    if event_type in REPLACING_TYPES:
        depth[event_type] = int(not leaves)
    else:
        depth[event_type] = max(depth[event_type] + (-1 if leaves else 1), 0)
    return f"{event_type}:{0 if leaves else rng.randint(1, 3)}"


def with_oddities(rng, records):
    for _ in range(len(records) // 20):
        records.insert(rng.randrange(len(records)), records.pop(rng.randrange(len(records))))
    others = [b"", b"# a: comment", b"#\tcaf\xe9", b"4:1:1:1:1:5:1:8:8:2:0", b"1:0:1:1:1:9:4:1"]
    for line in others:
        records.insert(rng.randrange(len(records)), line)
    return records
