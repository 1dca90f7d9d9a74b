"""Ways to damage text, bytes and tables."""

import re
from random import Random

import pyarrow as pa

EDGES = [0, 1, -1, 65_536, 2**31 - 1, 2**31, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)]
NUMBERS = [str(n).encode() for n in (*EDGES, 2**63, 2**64 - 1, 2**64, 10**40, "", "007", "1e999")]
INSERTS = [
    *(bytes([byte]) for byte in b'\0\n\r\t "\\:,()[]{}#-+.&*=\xff'),
    *(text.encode() for text in ("\r\n", "\n\n", "é", "秒", "\ufeff", "\x1b[2J", "x" * 5000)),
]


def position(rng: Random, length: int) -> int:
    """Half of the positions lean to the start, where the headers are."""
    return int(length * rng.random() ** rng.choice((1, 8)))


def damage_bytes(rng: Random, data: bytes) -> bytes:
    """Flips a bit, overwrites a stretch or cuts the end off. Nothing moves."""
    if not data:
        return data
    at = rng.randrange(len(data))
    if rng.random() < 0.15:
        return data[:at]
    length = min(rng.randint(1, 16), len(data) - at)
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    patch = rng.choice([flipped, flipped, flipped, bytes(length), rng.randbytes(length)])
    return data[:at] + patch + data[at + len(patch) :]


def damage_line(rng: Random, line: bytes) -> bytes:
    numbers = list(re.finditer(rb"\d+", line))
    if numbers and rng.random() < 0.6:
        start, end = rng.choice(numbers).span()
        return line[:start] + rng.choice([*NUMBERS, b"%d" % rng.randrange(12)]) + line[end:]
    at = rng.randint(0, len(line))
    inserted = line[:at] + rng.choice(INSERTS) + line[at:]
    shortened = line[:at] + line[at + rng.randint(1, 12) :]
    return rng.choice([inserted, inserted, shortened, line[:at], damage_bytes(rng, line)])


def damage_text(rng: Random, text: bytes) -> bytes:
    lines = text.splitlines(keepends=True)
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        if not lines:
            break
        at, other = position(rng, len(lines)), position(rng, len(lines))
        match rng.randrange(12):
            case 0:
                del lines[at]
            case 1:
                lines.insert(other, lines[at])
            case 2:
                lines[at], lines[other] = lines[other], lines[at]
            case 3:
                lines[at:] = [lines[at][: rng.randint(0, len(lines[at]))]]
            case _:
                lines[at] = damage_line(rng, lines[at])
    return b"".join(lines)


def odd_values(rng: Random, column: pa.ChunkedArray) -> pa.Array:
    values, kind = column.to_pylist(), column.type
    odd: list[object]
    if pa.types.is_integer(kind):
        odd, kind = [*EDGES], None
    elif pa.types.is_floating(kind):
        odd = [0.5, -1e300, float("inf"), float("nan")]
    elif pa.types.is_boolean(kind):
        odd = [True, False]
    else:
        odd, kind = ["", "a\nb:1", '"\\', "\x1b[2J", "{", "-1,x", *rng.choices(values, k=6)], None
    for _ in range(rng.choice((1, 3, 50))):
        values[rng.randrange(len(values))] = rng.choice([None, *odd])
    return pa.array(values, kind)


def damage_table(rng: Random, table: pa.Table) -> pa.Table:
    """A valid Parquet table, as another tool might leave it."""
    if rng.random() < 0.5:
        table = table.replace_schema_metadata(None)
    for _ in range(rng.choice((1, 2, 4))):
        index = rng.randrange(table.num_columns)
        name, column = table.column_names[index], table.column(index)
        match rng.randrange(8):
            case 0:
                table = table.remove_column(index)
            case 1:
                table = table.take(rng.sample(range(len(table)), rng.randint(1, len(table))))
            case 2 if pa.types.is_integer(column.type):
                kind = rng.choice((pa.float64(), pa.string(), pa.int8(), pa.uint64()))
                table = table.set_column(index, name, column.cast(kind, safe=False))
            case _:
                try:
                    table = table.set_column(index, name, odd_values(rng, column))
                except OverflowError:
                    continue  # No Arrow type holds both a negative value and one past 2^63.
    return table
