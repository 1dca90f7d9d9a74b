"""The chores that `cargo xtask` runs in the project's Python environment."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "samples"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CORPUS = Path(os.environ.get("TRACECVT_CORPUS", ROOT.parent / "shared" / "corpus"))
