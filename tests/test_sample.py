"""The sample trace is what its generator writes, and shows the faults that the docs point at."""

from chores.sample import simulate
from support import SAMPLES, query


def test_the_generator_writes_the_committed_sample(tmp_path):
    simulate(tmp_path / "halo.prv")
    for name in ("halo.prv", "halo.pcf", "halo.row"):
        assert (tmp_path / name).read_bytes() == (SAMPLES / name).read_bytes()


def test_the_sample_has_an_overloaded_rank_and_a_late_sender(tracecvt):
    table = tracecvt.convert(SAMPLES / "halo.prv")

    def longest_in(name, ranks):
        sql = f"""SELECT rank FROM t WHERE kind = 'call' AND name = '{name}'
                  GROUP BY rank ORDER BY sum(duration_ns) DESC LIMIT {ranks}"""
        return {rank for (rank,) in query(table, sql)}

    assert longest_in("relax", 1) == {2}
    assert longest_in("pack", 1) == {5}
    assert longest_in("MPI_Wait", 2) == {4, 6}
