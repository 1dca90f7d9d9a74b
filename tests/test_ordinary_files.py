"""A trace as users really save it gives the rows of a clean one, and passes --verify."""

import gzip
import os
import subprocess

import pyarrow as pa
import pytest
from support import SAMPLES, corpus_traces, query

CLEAN = {end: (SAMPLES / f"halo.{end}").read_bytes() for end in ("prv", "pcf", "row")}
ROWS = "SELECT * EXCLUDE source_offset FROM t WHERE kind <> 'raw' ORDER BY ALL"

VARIANTS = {
    "crlf": lambda end, text: text.replace(b"\n", b"\r\n"),
    "bom": lambda end, text: b"\xef\xbb\xbf" + text,
    # Within a level of a .row, a blank line is a name.
    "blank lines": lambda end, text: b"\n" + text.replace(b"\n", b"\n" * (1 + (end != "row"))),
    "trailing blanks": lambda end, text: text.replace(b"\n", b" \t\n"),
    "no final newline": lambda end, text: text.rstrip(b"\n"),
    "tabs": lambda end, text: text.replace(b"    ", b"\t") if end == "pcf" else text,
    "padded numbers": lambda end, text: text.replace(b":1:", b":001:") if end == "prv" else text,
    "gzip members": lambda end, text: gzip.compress(text[:100]) + gzip.compress(text[100:]),
}


@pytest.fixture
def clean_rows(tracecvt):
    return query(tracecvt.convert(SAMPLES / "halo.prv", to="clean.parquet"), ROWS)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_rows(tracecvt, clean_rows, variant):
    for end, text in CLEAN.items():
        tracecvt.write(f"t.{end}", VARIANTS[variant](end, text))
    assert query(tracecvt.convert("t.prv", "--verify"), ROWS) == clean_rows


def test_capitals_and_accents_in_names(tracecvt, clean_rows):
    for end, text in CLEAN.items():
        tracecvt.write(f"año 1/ÉTÉ.{end.upper()}", text)
    assert query(tracecvt.convert("año 1/ÉTÉ.PRV", to="año 1/É.PARQUET"), ROWS) == clean_rows


def test_side_files_named_as_inputs_go_with_their_trace(tracecvt, clean_rows):
    assert query(tracecvt.convert(*sorted(SAMPLES.glob("halo.*"))), ROWS) == clean_rows


@pytest.mark.parametrize("command", ['gzip <"$1.prv" | "$0" -', '"$0" <(cat "$1.prv")'])
def test_a_pipe_gives_the_clean_rows(tracecvt, clean_rows, command):
    command += ' o.parquet --verify --pcf <(cat "$1.pcf") --row "$1.row"'
    shell = ["bash", "-c", command, tracecvt.binary, SAMPLES / "halo"]
    subprocess.run(shell, cwd=tracecvt.folder, check=True)
    assert query(tracecvt.folder / "o.parquet", ROWS) == clean_rows


def test_labels_keep_their_accents_and_other_bytes_come_back(tracecvt):
    pcf = tracecvt.write("t.pcf", "STATES\n1 Cálculo 計算\n".encode() + b"2 Espera \xe9\n")
    records = b"#Paraver (d):9_ns:0:1:1(1:0)\n# caf\xe9\n1:0:1:1:1:0:4:1\n1:0:1:1:1:4:9:2\n"
    table = tracecvt.convert(tracecvt.write("t.prv", records), "--verify")
    names = query(table, "SELECT name FROM t WHERE kind = 'state'")
    assert names == [("Cálculo 計算",), ("Espera \ufffd",)]
    back = tracecvt.convert(table, to="back.prv")
    assert (back.read_bytes(), back.with_suffix(".pcf").read_bytes()) == (records, pcf.read_bytes())


@pytest.mark.parametrize("trace", corpus_traces())
def test_real_traces_verify(tracecvt, trace):
    assert tracecvt(trace, "o.parquet", "--verify").stderr.endswith(", verified\n")


@pytest.mark.parametrize("args", [["o.json"], ["o.parquet", "--ranks", "0"], ["-", "--to=parquet"]])
def test_verify_refuses_what_it_cannot_check(tracecvt, args):
    assert "--verify" in tracecvt(SAMPLES / "halo.prv", *args, "--verify", status=2).stderr


def write_clean(tracecvt, stem):
    for end, text in CLEAN.items():
        tracecvt.write(f"{stem}.{end}", text)


def test_a_latin_1_path_keeps_its_side_files(tracecvt, clean_rows):
    stem = os.fsdecode(b"a\xf1o/t")
    write_clean(tracecvt, stem)
    assert query(tracecvt.convert(f"{stem}.prv"), ROWS) == clean_rows
    assert "an input" in tracecvt(f"{stem}.prv", "-f", "-o", f"{stem}.pcf", status=2).stderr


def test_a_link_to_a_trace_finds_the_side_files_of_its_target(tracecvt, clean_rows):
    write_clean(tracecvt, "runs/t")
    (tracecvt.folder / "latest.prv").symlink_to("runs/t.prv")
    assert query(tracecvt.convert("latest.prv"), ROWS) == clean_rows


def test_all_three_files_in_zstd(tracecvt, clean_rows):
    for end, text in CLEAN.items():
        tracecvt.write(f"t.{end}.zst", pa.compress(text, "zstd", asbytes=True))
    assert query(tracecvt.convert("t.prv.zst"), ROWS) == clean_rows


def test_a_run_folder_gives_its_trace_and_names_what_it_leaves_out(tracecvt, clean_rows):
    write_clean(tracecvt, "run/t")
    tracecvt.write("run/TRACE.mpits", "set-0/TRACE.0.mpit named\n")
    tracecvt.write("run/set-0/TRACE.0.mpit", bytes(9))
    message = tracecvt("run", "o.parquet").stderr
    assert query(tracecvt.folder / "o.parquet", ROWS) == clean_rows
    assert "run/TRACE.mpits (Extrae's" in message and "the first at run/set-0" in message
    assert "TRACE.0.mpit (Extrae's" in tracecvt("run/set-0", "p.parquet", status=1).stderr
    tracecvt.write("run/u.prv.xz", b"\xfd7zXZ\0")
    assert "xz -dc" in tracecvt("run", "p.parquet", status=1).stderr


def test_a_folder_that_also_holds_the_trace_s_table_gets_a_warning(tracecvt):
    write_clean(tracecvt, "run/t")
    tracecvt("run", "run/t.parquet")
    assert "may count double: 1" in tracecvt("summary", "run").stderr
    tracecvt("run/t.prv", "table/")
    write_clean(tracecvt, "table/t")
    assert "Parquet dataset: 3, the first at table/t.pcf" in tracecvt("info", "table").stderr
