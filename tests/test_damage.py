"""A quick, seeded part of `cargo xtask fuzz`, and proof that its checks can fail."""

from pathlib import Path

import pytest
from chores.fuzz.promises import Finding, require_same_lines, run
from chores.fuzz.trials import READERS, Trial


@pytest.mark.parametrize("reader", READERS)
def test_damaged_samples_break_no_promise(binary, reader):
    accepted = 0
    for seed in range(40):
        try:
            accepted += Trial(Path(binary), reader, seed).play()
        except Finding as finding:
            pytest.fail(f"cargo xtask fuzz {reader} --seed {seed} --minutes 0\n{finding}")
    assert 0 < accepted < 40


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("echo 'panicked at src/a.rs:1:2' >&2; exit 1", "panic at src/a.rs"),
        ("exit 101", "exit status 101"),
        ("exit 1", "no message"),
        ("touch out.json; echo no >&2; exit 1", "a failure left"),
        ("true", "no output"),
        ("echo {} > out.json; touch .spill", "success left"),
        ("echo { > out.json", "does not load"),
        ("echo {} > out.json; echo more >> in.txt", "an input changed"),
        (r"printf '\033[2J' >&2; exit 1", "an escape"),
    ],
)
def test_a_misbehaving_program_is_found(tmp_path, script, finding):
    (tmp_path / "in.txt").write_text("input")
    with pytest.raises(Finding, match=finding):
        run(Path("/bin/sh"), tmp_path, "-c", script, "-o", "out.json")


def test_a_round_trip_may_change_only_padding():
    require_same_lines("a.prv", b"1:007:3 \r\n", b"1:7:3\n")
    for returned in (b"1:7:4\n", b"", b"1:7:3\n1:7:3\n"):
        with pytest.raises(Finding):
            require_same_lines("a.prv", b"1:7:3\n", returned)
