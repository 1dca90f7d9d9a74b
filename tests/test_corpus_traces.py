"""Real traces against the figures of an independent reader, and against published ones."""

import csv

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from support import CORPUS, corpus_traces, needs_corpus, query

TRACES = CORPUS / "paraver"

POP = """
WITH running AS (SELECT rank, time_ns AS begins, time_ns + duration_ns AS ends
                 FROM t WHERE kind = 'state' AND value = 1 AND duration_ns > 0),
     useful AS (SELECT sum(ends - begins) AS ns FROM running GROUP BY rank),
     total AS (SELECT value AS ns FROM t WHERE kind = 'setting' AND name = 'duration_ns'),
     readings AS (SELECT rank, time_ns, type, first(value ORDER BY source_offset, pair) AS value
                  FROM t WHERE kind = 'event' AND type IN (42000050, 42000059) GROUP BY ALL),
     counted AS (SELECT type, sum(value) AS total FROM readings r
                 ASOF JOIN running s ON r.rank = s.rank AND r.time_ns > s.begins
                 WHERE r.time_ns <= s.ends GROUP BY type)
SELECT round(100 * avg(ns) / max(ns), 6),
       round(100 * max(ns) / (FROM total), 6),
       round(100 * avg(ns) / (FROM total), 6),
       (SELECT total FROM counted WHERE type = 42000050),
       (SELECT total FROM counted WHERE type = 42000059)
FROM useful
"""


@pytest.mark.parametrize("trace", corpus_traces())
def test_all_consumers_read_the_expected_figures(tracecvt, trace):
    with open(TRACES / "expected.tsv") as file:
        expected = {name: figures for name, *figures in csv.reader(file, delimiter="\t")}
    table = tracecvt.convert(trace)
    [figures] = query(table, (TRACES / "expected.sql").read_text())
    assert list(map(str, figures)) == expected[trace.parent.name]

    arrow = pq.read_table(table)
    assert pl.read_parquet(table).equals(pl.from_arrow(arrow))
    [(total,)] = query(table, "SELECT sum(value) FROM t")
    assert sum(pd.read_parquet(table)["value"].dropna().tolist()) == total
    assert sum(arrow["value"].drop_null().to_pylist()) == total


@needs_corpus
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("epoch-2", (99.760930, 99.616405, 99.378252, 87640358419, 46855679955)),
        ("epoch-16", (99.248259, 95.871892, 95.151184, 93158874793, 60494538119)),
    ],
)
def test_sql_gives_the_published_pop_figures(tracecvt, name, published):
    [trace] = (TRACES / name).glob("trace.prv*")
    assert query(tracecvt.convert(trace), POP) == [published]


@needs_corpus
def test_a_real_trace_has_the_same_bytes_for_any_threads(tracecvt):
    [trace] = (TRACES / "compss-svm").glob("trace.prv*")
    assert len({tracecvt.convert(trace, "-j", n).read_bytes() for n in (1, 2, 7)}) == 1


@needs_corpus
def test_types_declared_together_share_their_values(tracecvt):
    table = tracecvt.convert(TRACES / "peruse" / "trace.pcf")
    counts = dict(query(table, "SELECT category, count(*) FROM t GROUP BY category"))
    assert (counts["state"], counts["type"]) == (17, 25)
    sql = """SELECT list(v.name ORDER BY v.name) FROM t JOIN t v USING (type)
             WHERE t.category = 'type' AND t.name LIKE '%PERUSE%' AND v.category = 'value'
             GROUP BY type"""
    assert query(table, sql) == [(["Begin", "End"],)] * 17
