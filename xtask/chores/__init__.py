"""The chores that `cargo xtask` runs in the project's Python environment."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "samples"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CORPUS = Path(os.environ.get("TRACECVT_CORPUS", ROOT.parent / "shared" / "corpus"))


def cargo(*args: str | Path) -> None:
    """Runs cargo in the project's root, and ends this program if it fails."""
    if subprocess.run(["cargo", *args], cwd=ROOT, check=False).returncode:
        sys.exit(f"cargo {args[0]} failed")
