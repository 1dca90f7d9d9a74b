"""Reads a `.prv` apart from tracecvt, and checks the rules by which Paraver loads one."""

import gzip
import re
from collections import Counter

HEADER = re.compile(
    r"#Paraver \([^)]*\):(?P<duration>\d+)(?P<unit>_ns|_us|_ms)?:(?P<nodes>\d+)(?:\((?P<cpus>[\d,]+)\))?"
    r":(?P<apps>\d+)(?P<shapes>(?:[:,]\d+:?\([\d:,]+\))+)(?:,(?P<communicators>\d+))?"
)


def content(path):
    data = path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def side_file(prv, extension):
    return prv.with_name(prv.name.removesuffix(".gz")).with_suffix(extension)


def files_of(prv):
    """The bytes of the `.prv`, `.pcf` and `.row`, or None for one that is absent."""
    paths = [prv, side_file(prv, ".pcf"), side_file(prv, ".row")]
    return [content(path) if path.exists() else None for path in paths]


def lines_of(path):
    text = content(path).decode(errors="replace")
    assert text.endswith("\n") and "\r" not in text
    return text[:-1].split("\n")


def assert_loads(prv):
    """Fails where Paraver would refuse the trace, drop a record or miss a name."""
    first, *lines = lines_of(prv)
    header = HEADER.fullmatch(first)
    assert header, first[:200]
    threads, cpus_of_task = declared(header)
    count = int(header["communicators"] or 0)
    is_communicator = [bool(re.fullmatch(r"[cCiI](:-?\d+)+", line)) for line in lines]
    assert is_communicator == [True] * count + [False] * (len(lines) - count)

    records = [[int(n) for n in line.split(":")] for line in lines[count:] if line[:1] != "#"]
    assert records
    for kind, *fields in records:
        places, times, numbers = parts(kind, fields)
        for cpu, app, task, thread in places:
            assert 1 <= thread <= threads.get((app, task), 0), fields
            assert cpu == 0 or cpu in cpus_of_task[app, task], fields
        assert all(0 <= time < 2**53 for time in times) and min(numbers, default=0) >= 0, fields

    if (row := side_file(prv, ".row")).exists():
        sizes = {level: len(names) for level, names in row_names(row).items()}
        assert sizes["THREAD"] == sum(threads.values())
        assert sizes.get("NODE", int(header["nodes"])) == int(header["nodes"])


def declared(header):
    """Each task's number of threads, and the CPUs of its node."""
    nodes = int(header["nodes"])
    sizes = [int(size) for size in header["cpus"].split(",")] if header["cpus"] else [1] * nodes
    assert len(sizes) == nodes
    cpus, first = {}, 1
    for node, size in enumerate(sizes, 1):
        cpus[node], first = range(first, first + size), first + size
    shapes = re.findall(r"(\d+):?\(([^)]*)\)", header["shapes"])
    assert len(shapes) == int(header["apps"]) > 0
    threads, cpus_of_task = {}, {}
    for app, (count, shape) in enumerate(shapes, 1):
        assert len(shape.split(",")) == int(count)
        for task, item in enumerate(shape.split(","), 1):
            threads[app, task], node = map(int, item.split(":"))
            assert threads[app, task] > 0 and (node in cpus or not nodes)
            cpus_of_task[app, task] = cpus.get(node, ())
    return threads, cpus_of_task


def parts(kind, fields):
    """A record's places, its times, and its state or types."""
    if kind == 1:
        assert len(fields) == 7
        return [fields[:4]], fields[4:6], fields[6:]
    if kind == 2:
        assert len(fields) >= 7 and len(fields) % 2
        return [fields[:4]], fields[4:5], fields[5::2]
    assert kind == 3 and len(fields) == 14
    return [fields[:4], fields[6:10]], fields[4:6] + fields[10:12], []


def row_names(row):
    lines, levels = iter(lines_of(row)), {}
    for line in lines:
        if line:
            level, size = re.fullmatch(r"LEVEL (\w+) SIZE (\d+)", line).groups()
            levels[level] = [next(lines) for _ in range(int(size))]
    return levels


def events_of(prv):
    """Each pair as (time, thread, type, value), in the order in which Paraver takes them."""
    records = [[int(n) for n in line.split(":")] for line in lines_of(prv) if line[:2] == "2:"]
    return [
        (fields[5], tuple(fields[2:5]), event_type, value)
        for fields in sorted(records, key=lambda fields: fields[5])
        for event_type, value in zip(fields[6::2], fields[7::2])
    ]


def imbalance(prv, nesting_types):
    """How many exits have no enter, and how many enters have no exit."""
    depth, lone_exits = Counter(), 0
    for _, thread, event_type, value in events_of(prv):
        if event_type in nesting_types:
            lone_exits += value == depth[thread, event_type] == 0
            depth[thread, event_type] = max(depth[thread, event_type] + (1 if value else -1), 0)
    return lone_exits, depth.total()
