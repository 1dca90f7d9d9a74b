"""Logs and pvar dumps as Paraver events."""

import pyarrow as pa
import pyarrow.parquet as pq
from paraver import assert_loads, files_of, row_names
from support import SAMPLES, query

ORDER_AXIS = " (source order, 1 us a row)"


def as_events(tracecvt, *inputs):
    """The trace made of `inputs`, read back as a table."""
    prv = tracecvt.convert(*inputs, to="events.prv")
    assert_loads(prv)
    return tracecvt.convert(prv, to="events.parquet")


def table_of(tracecvt, rows):
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    pq.write_table(pa.table(columns), tracecvt.folder / "rows.parquet")
    return "rows.parquet"


def test_each_row_of_a_log_is_a_labelled_event_on_its_rank(tracecvt):
    table, events = tracecvt.convert(SAMPLES / "job.log"), as_events(tracecvt, SAMPLES / "job.log")
    job = "(SELECT max(rank) + 1 FROM t)"
    rows = query(table, f"SELECT coalesce(rank, {job}), kind, name FROM t ORDER BY ALL")
    shown = "SELECT rank, name, label FROM t WHERE kind = 'event' AND pair = 0 ORDER BY ALL"
    assert query(events, shown) == rows
    failures = query(table, "SELECT count(value), sum(value) FROM t WHERE kind = 'failure'")
    assert (
        query(events, "SELECT count(*), sum(value) FROM t WHERE name = 'failure value'") == failures
    )
    assert query(events, "SELECT count(*) FROM t WHERE kind = 'call'") == [(0,)]


def test_a_log_gives_the_same_events_through_a_table(tracecvt):
    sql = "SELECT rank, thread, name, label FROM t WHERE kind = 'event' ORDER BY ALL"
    direct = query(as_events(tracecvt, SAMPLES / "job.log"), sql)
    assert query(as_events(tracecvt, tracecvt.convert(SAMPLES / "job.log")), sql) == direct


def test_rows_with_no_clock_get_a_thread_in_source_order(tracecvt):
    line = {"kind": "log", "name": "output", "rank": 1}
    rows = [
        {**line, "text": "second\nEVENT_TYPE", "source_offset": 20, "host": "n1"},
        {**line, "text": "timed", "source_offset": 10, "time_ns": 77},
        {**line, "text": "first", "source_offset": 0},
    ]
    events = as_events(tracecvt, table_of(tracecvt, rows))
    sql = "SELECT thread, time_ns, host, label FROM t WHERE name = 'log text' ORDER BY ALL"
    assert query(events, sql) == [
        (0, 77, "n1", "timed"),
        (1, 0, "n1", "first"),
        (1, 1000, "n1", "second\\nEVENT_TYPE"),
    ]
    names = row_names(tracecvt.folder / "events.row")["THREAD"]
    assert names == ["rank 0", "rank 0" + ORDER_AXIS, "rank 1", "rank 1" + ORDER_AXIS]


def test_samples_keep_their_values(tracecvt):
    sample = {"kind": "sample", "rank": 0}
    rows = [
        {**sample, "time_ns": 1, "name": "wait", "value_f64": 1.5e-12},
        {**sample, "time_ns": 2, "name": "wait", "value": 3},
        {**sample, "time_ns": 3, "name": "sent", "value": 2**63 - 1},
        {**sample, "time_ns": 4, "name": "load", "value_f64": -0.1},
    ]
    sql = "SELECT name, value, value_f64 FROM t WHERE kind = 'event' ORDER BY time_ns"
    assert query(as_events(tracecvt, table_of(tracecvt, rows)), sql) == [
        ("wait", 15, 1.5e-12),
        ("wait", 3 * 10**13, 3.0),
        ("sent", 2**63 - 1, None),
        ("load", -1, -0.1),
    ]


def test_samples_that_no_event_holds_get_a_warning(tracecvt):
    values = [("a", 1e30), ("b", 1e12), ("b", 1e-12)]
    rows = [{"kind": "sample", "rank": 0, "name": name, "value_f64": real} for name, real in values]
    said = tracecvt(table_of(tracecvt, rows), "out.prv").stderr
    assert "fits in 64 bits: 1" in said and "share 18 digits: 1" in said


def test_views_of_the_same_traffic_have_their_own_types(tracecvt):
    dumps = sorted((SAMPLES / "pvars/monitoring").iterdir())
    totals = """SELECT 'traffic bytes (' || category || ')', sum(bytes) FROM t
                WHERE kind = 'traffic' GROUP BY ALL ORDER BY ALL"""
    shown = "SELECT name, sum(value) FROM t WHERE name LIKE 'traffic bytes%' GROUP BY 1 ORDER BY 1"
    expected = query(tracecvt.convert(*dumps), totals)
    assert len(expected) > 1
    assert query(as_events(tracecvt, *dumps), shown) == expected


def test_a_log_beside_a_trace_is_another_application(tracecvt):
    prv = SAMPLES / "halo.prv"
    both = as_events(tracecvt, prv, SAMPLES / "job.log")
    sql = """SELECT kind, time_ns, duration_ns, rank, cpu, host, name, label, value
             FROM t WHERE app = 0 ORDER BY ALL"""
    assert query(both, sql) == query(tracecvt.convert(prv), sql)
    assert query(both, "SELECT DISTINCT app FROM t WHERE name = 'failure'") == [(1,)]
    assert files_of(tracecvt.folder / "events.prv")[1].startswith(files_of(prv)[1])


def test_a_catalogue_makes_a_pcf_and_no_trace(tracecvt):
    catalogue = SAMPLES / "pvars/info-block.txt"
    sql = "SELECT name FROM t WHERE kind = 'definition' ORDER BY name"
    variables = query(tracecvt.convert(catalogue), sql)
    assert variables
    assert query(tracecvt.convert(tracecvt.convert(catalogue, to="out.pcf")), sql) == variables
    assert "no timeline" in tracecvt(catalogue, "none.prv", status=1).stderr
    assert not list(tracecvt.folder.glob("none.*"))
