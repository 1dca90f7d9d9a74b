"""Hive-style datasets: written for the engines that split work by file, and read back."""

import shutil

import duckdb
import pandas as pd
import polars as pl
import pytest
from paraver import assert_loads, files_of
from support import SAMPLES, query

HALO = SAMPLES / "halo.prv"
TOTALS = "SELECT kind, count(*), sum(time_ns), count(label) FROM t GROUP BY kind ORDER BY kind"


@pytest.fixture
def dataset(tracecvt):
    return tracecvt.convert(HALO, to="halo/")


@pytest.fixture
def table(tracecvt):
    return tracecvt.convert(HALO, to="halo.parquet")


def rows(table, where="true"):
    return query(table, f"FROM t WHERE {where} ORDER BY ALL")


def totals(frame):
    """What `TOTALS` says of a pandas frame."""
    with duckdb.connect() as db:
        db.register("t", frame.astype({"kind": str, "label": object}))
        return db.sql(TOTALS).fetchall()


def test_the_folder_holds_a_part_for_each_kind(dataset, table):
    files = sorted(str(path.relative_to(dataset)) for path in dataset.rglob("*") if path.is_file())
    assert files == [f"kind={kind}/part-00000.parquet" for kind, *_ in query(table, TOTALS)]


def test_duckdb_pandas_and_polars_see_the_whole_table(dataset, table):
    expected = query(table, TOTALS)
    assert duckdb.sql(f"WITH t AS (FROM '{dataset}/*/*.parquet') {TOTALS}").fetchall() == expected
    frame = pd.read_parquet(dataset)
    assert totals(frame) == expected
    assert frame["time_ns"].dtype == "Int64"
    assert totals(pl.scan_parquet(dataset).collect().to_pandas()) == expected


def test_a_dataset_comes_back_byte_for_byte(tracecvt, dataset, table):
    moved = dataset.rename(tracecvt.folder / "moved")
    assert files_of(tracecvt.convert(moved, to="back.prv")) == files_of(HALO)
    assert rows(tracecvt.convert(moved)) == rows(table)


def test_a_dataset_keeps_its_place_among_the_inputs(tracecvt, dataset):
    other = tracecvt.write("other.prv", HALO.read_bytes())
    for inputs in ([other, dataset], [dataset, other]):
        report = tracecvt("info", *inputs).stdout
        assert report.index(str(inputs[0])) < report.index(str(inputs[1]))


def test_a_log_and_an_empty_selection_make_datasets(tracecvt):
    log = tracecvt.convert(SAMPLES / "job.log", to="log.parquet")
    assert rows(tracecvt.convert(tracecvt.convert(log, to="log/"))) == rows(log)
    assert rows(tracecvt.convert(tracecvt.convert(HALO, "--kinds", "log", to="empty/"))) == []


def test_a_missing_part_is_named(tracecvt, dataset, table):
    shutil.rmtree(dataset / "kind=message")
    assert "kind=message/part-00000.parquet" in tracecvt(dataset, "rest.parquet").stderr
    assert rows(tracecvt.folder / "rest.parquet") == rows(table, "kind <> 'message'")
    assert_loads(tracecvt.convert(dataset, to="rest.prv"))


@pytest.mark.parametrize("name", ["halo", "halo/", "./halo"])
def test_a_missing_last_part_is_noticed(tracecvt, dataset, table, name):
    shutil.rmtree(dataset / "kind=setting")
    assert "last part is missing" in tracecvt(name, "rest.parquet").stderr
    assert rows(tracecvt.folder / "rest.parquet") == rows(table, "kind <> 'setting'")


def test_an_added_part_is_named(tracecvt, dataset):
    shutil.copy(dataset / "kind=state/part-00000.parquet", dataset / "kind=state/copy.parquet")
    assert "kind=state/copy.parquet" in tracecvt(dataset, "more.parquet").stderr


@pytest.mark.parametrize("kind", ["state", "setting"])
@pytest.mark.parametrize("part", ["", "part-00000.parquet"])
def test_a_part_takes_its_kind_from_its_folder(tracecvt, dataset, table, kind, part):
    assert "warning" not in tracecvt(dataset / f"kind={kind}" / part, "part.parquet").stderr
    assert rows(tracecvt.folder / "part.parquet") == rows(table, f"kind = '{kind}'")


def test_a_damaged_part_is_named(tracecvt, dataset):
    part = dataset / "kind=event" / "part-00000.parquet"
    part.write_bytes(part.read_bytes()[:-1])
    assert "kind=event/part-00000.parquet: " in tracecvt(dataset, "back.prv", status=1).stderr
    assert not (tracecvt.folder / "back.prv").exists()


def test_partitions_made_by_duckdb_are_read(tracecvt, table):
    folder = tracecvt.folder / "parts"
    query(table, f"COPY t TO '{folder}' (FORMAT parquet, PARTITION_BY (category, rank)); SELECT 1")
    assert rows(tracecvt.convert(folder)) == rows(table)


def test_a_folder_of_whole_tables_is_a_folder_of_inputs(tracecvt, table):
    (tracecvt.folder / "runs").mkdir()
    shutil.copy(table, tracecvt.folder / "runs")
    log = tracecvt.convert(SAMPLES / "job.log", to="runs/job.parquet")
    assert len(rows(tracecvt.convert("runs"))) == len(rows(table)) + len(rows(log))


@pytest.mark.engines
def test_spark_reads_a_dataset_and_writes_one_that_is_read(tracecvt, dataset, table):
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2"}
    settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    settings["spark.sql.warehouse.dir"] = str(tracecvt.folder / "warehouse")
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        for source in [table, dataset]:
            frame = spark.read.parquet(str(source))
            frame.createOrReplaceTempView("t")
            assert [tuple(row) for row in spark.sql(TOTALS).collect()] == query(table, TOTALS)
        frame.write.partitionBy("kind").parquet(str(tracecvt.folder / "spark"))
    assert rows(tracecvt.convert("spark")) == rows(table)


@pytest.mark.engines
def test_dask_reads_a_dataset_and_writes_one_that_is_read(tracecvt, dataset, table):
    import dask.dataframe as dd

    frame = dd.read_parquet(dataset)
    assert totals(frame.compute()) == query(table, TOTALS)
    calls = dd.read_parquet(dataset, filters=[("kind", "==", "call")])
    found = calls.groupby("name", observed=True)["duration_ns"].sum().compute().to_dict()
    sql = "SELECT name, sum(duration_ns) FROM t WHERE kind = 'call' GROUP BY name"
    assert found == dict(query(table, sql))
    frame.to_parquet(tracecvt.folder / "dask")
    assert rows(tracecvt.convert("dask")) == rows(table)
