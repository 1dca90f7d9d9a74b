"""What the tests share: the binary, the samples, the corpus and DuckDB."""

import os
import subprocess
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "samples"
CORPUS = Path(os.environ.get("TRACECVT_CORPUS", ROOT.parent / "shared" / "corpus"))

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of real files is absent")


def corpus_files(pattern):
    """One parameter per corpus file that matches; a skipped one where there is no corpus."""
    if not CORPUS.is_dir():
        return [pytest.param(None, marks=needs_corpus, id="corpus")]
    paths = sorted(CORPUS.glob(pattern))
    assert paths, f"nothing in the corpus matches {pattern}"
    return [pytest.param(path, id=str(path.relative_to(CORPUS))) for path in paths]


def corpus_traces():
    return corpus_files("paraver/*/trace.prv*")


def query(table, sql):
    """The rows of `sql`, in which `t` is the Parquet file `table`."""
    with duckdb.connect() as db:
        db.read_parquet(str(table)).create_view("t")
        return db.sql(sql).fetchall()


class Tracecvt:
    """Runs the binary in `folder`, and checks its exit status."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder

    def __call__(self, *args, status=0, **options):
        options = {"encoding": "utf-8", "timeout": 600, **options}
        command = [self.binary, *map(str, args)]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, check=False, **options)
        assert run.returncode == status, run.stderr
        return run

    def convert(self, *args, to="out.parquet"):
        """Converts the inputs among `args`, and returns the output's path."""
        self(*args, "--force", "--output", to)
        return self.folder / to

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
