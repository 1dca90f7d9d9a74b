"""Job logs and pvar dumps in Perfetto."""

from collections import Counter

import pytest
from perfetto import Timeline, ask, both_formats, place
from support import SAMPLES, corpus_files, query

LOG = SAMPLES / "job.log"
PVARS = SAMPLES / "pvars"


def readings(timeline):
    """Only JSON names the group of a rank's own counters."""
    return [
        (rank, name.removeprefix("counters "), *rest) for rank, name, *rest in timeline.counters
    ]


def rank_of(piece):
    return None if piece.process.startswith("job") else place(piece.process, "")[1]


@both_formats
def test_rows_with_no_clock_stand_a_microsecond_apart(tracecvt, suffix):
    timeline = Timeline(tracecvt.convert(LOG, to=f"out.{suffix}"))
    rows = query(
        tracecvt.convert(LOG),
        "select source_offset, kind, name, rank, bytes, tag from t where time_ns is null and kind <> 'raw'",
    )
    untimed = [piece for piece in timeline.slices if piece.track.endswith("(source order)")]
    assert [piece.ts for piece in untimed] == [1000 * n for n in range(len(rows))]
    offsets = [piece.args.get("source_offset") for piece in untimed]
    assert offsets == sorted(offsets)
    drawn = [
        (offset, p.category, p.name, rank_of(p), p.args.get("bytes"), p.args.get("tag"))
        for offset, p in zip(offsets, untimed)
    ]
    assert Counter(drawn) == Counter(rows)
    assert not timeline.flows


@both_formats
def test_bytes_sent_add_up_without_control_packets(tracecvt, suffix):
    timeline = Timeline(tracecvt.convert(LOG, to=f"out.{suffix}"))
    assert {row[1] for row in readings(timeline)} == {"bytes sent (source order)"}
    last = {place(process, "")[1]: value for process, _, _, value in timeline.counters}
    sent = """select rank, sum(bytes) from t
              where kind = 'packet' and category is distinct from 'control' and bytes is not null group by 1"""
    assert last == dict(query(tracecvt.convert(LOG), sent))


def test_failures_stand_out(tracecvt):
    timeline = Timeline(tracecvt.convert(LOG, to="out.pftrace"))
    failures = [piece for piece in timeline.slices if piece.category == "failure"]
    assert failures
    assert all(piece.track.startswith("FAILURES") for piece in failures)
    assert {piece.process for piece in failures} == {
        name for name in timeline.processes if "FAILED: " in name
    }
    assert "rank 2 on node02 FAILED: abort" in timeline.processes


@both_formats
def test_timed_samples_are_counters_and_untimed_ones_instants(tracecvt, suffix):
    timed = "0.5 0 wait:COUNTER 3\n0.5 0 wait:TIMER 0.25\n1.5 0 wait:COUNTER 18446744073709551615\n"
    dumps = tracecvt.write("timed.txt", timed), tracecvt.write("untimed.txt", "1 polls 7\n")
    timeline = Timeline(tracecvt.convert(*dumps, "--from", "pvar", to=f"out.{suffix}"))
    assert readings(timeline) == [
        ("rank 0", "wait (COUNTER)", 500_000_000, 3),
        ("rank 0", "wait (TIMER)", 500_000_000, 0.25),
        ("rank 0", "wait (COUNTER)", 1_500_000_000, 2.0**64),
    ]
    polls, exact = timeline.slices
    assert (polls.process, polls.track, polls.name, polls.args["value"]) == (
        "rank 1",
        "pvars (source order)",
        "polls",
        7,
    )
    assert exact.args["value_u64"] == "18446744073709551615"


@both_formats
def test_a_catalogue_alone_has_no_timeline(tracecvt, suffix):
    printed = tracecvt(PVARS / "ompi-info.txt", f"out.{suffix}", status=1).stderr
    assert "timeline" in printed and ".parquet" in printed and ".pcf" in printed
    assert not list(tracecvt.folder.iterdir())


def test_a_log_of_many_batches_keeps_its_order_for_any_thread_count(tracecvt):
    lines = "".join(f"[{n % 7}] MPI step {n} {'.' * (n % 400)}\n" for n in range(20_000))
    log = tracecvt.write("long.log", lines)
    one, five = (tracecvt.convert(log, "-j", n, to=f"{n}.pftrace") for n in (1, 5))
    assert one.read_bytes() == five.read_bytes()
    (drawn,) = ask(
        five,
        "select ts, substr(extract_arg(arg_set_id, 'debug.text'), 1, 15) from slice order by ts",
    )
    assert [(ts, int(text.split()[2])) for ts, text in drawn] == [
        (1000 * n, n) for n in range(20_000)
    ]


def test_a_trace_its_log_and_its_dumps_share_the_ranks(tracecvt):
    inputs = SAMPLES / "halo.prv", LOG, PVARS / "monitoring"
    direct = Timeline(tracecvt.convert(*inputs, to="direct.pftrace"))
    categories = {piece.category for piece in direct.slices if rank_of(piece) == 0}
    assert {"state", "packet", "traffic"} <= categories
    assert len({piece.process for piece in direct.slices if rank_of(piece) == 0}) == 1
    again = Timeline(tracecvt.convert(tracecvt.convert(*inputs), to="again.pftrace"))
    assert Counter(map(repr, again.slices)) == Counter(map(repr, direct.slices))


@pytest.mark.parametrize("log", corpus_files("mpilog/lsf-impi-64ranks.log"))
@both_formats
def test_every_row_of_a_real_log_is_drawn(tracecvt, log, suffix):
    (drawn,) = ask(
        tracecvt.convert(log, to=f"out.{suffix}"), "select category, count(*) from slice group by 1"
    )
    assert dict(drawn) == dict(
        query(tracecvt.convert(log), "select kind, count(*) from t group by 1")
    )
