"""Makes a long trace from a short one by repeating it in time."""

import gzip
import random
import re
import shutil
from pathlib import Path

TIME_FIELDS = {"1": (5, 6), "2": (5,), "3": (5, 6, 11, 12)}
HARDWARE_COUNTERS = range(42_000_000, 43_000_000)


def duration_in(header: str) -> int:
    match = re.search(r"\):(\d+)", header)
    if not match:
        raise ValueError(f"no Paraver header: {header[:80]!r}")
    return int(match[1])


def template(record: str) -> tuple[str, list[int], list[int]]:
    """The record with `%d` for its times and counter readings, then those numbers."""
    fields = record.split(":")
    times = TIME_FIELDS[fields[0]]
    values = range(7, len(fields), 2) if fields[0] == "2" else ()
    readings = [
        i for i in values if int(fields[i - 1]) in HARDWARE_COUNTERS and 64 < int(fields[i]) < 2**40
    ]
    numbers = [int(fields[i]) for i in times], [int(fields[i]) for i in readings]
    for i in (*times, *readings):
        fields[i] = "%d"
    return ":".join(fields) + "\n", *numbers


def tile(target: Path, source: Path, size: int) -> None:
    """Writes about `size` bytes. Readings are jittered, so that no compressor sees the repeats."""
    data = source.read_bytes()
    text = (gzip.decompress(data) if source.suffix == ".gz" else data).decode()
    header, *lines = text.splitlines()
    duration = duration_in(header)
    templates = [template(line) for line in lines if line[:1] in TIME_FIELDS]
    copies = max(1, round(size / len(text)))

    jitter = random.Random(0).random
    with target.open("w") as out:
        out.write(re.sub(r"\):\d+", f"):{duration * copies}", header, count=1) + "\n")
        out.writelines(line + "\n" for line in lines if line[:1] in ("c", "i"))
        for shift in range(0, copies * duration, duration):
            out.writelines(
                line % (*[t + shift for t in times], *[r * (0.9 + 0.2 * jitter()) for r in counts])
                for line, times, counts in templates
            )

    prv = source.with_name(source.name.removesuffix(".gz"))
    for suffix in (".pcf", ".row"):
        if prv.with_suffix(suffix).exists():
            shutil.copyfile(prv.with_suffix(suffix), target.with_suffix(suffix))
