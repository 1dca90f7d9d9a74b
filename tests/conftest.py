"""Fixtures that run the real binary in a scratch folder."""

import os
import shutil

import pytest
from support import ROOT, Tracecvt


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """A copy of the binary, so that a rebuild cannot change it under a running test."""
    built = os.environ.get("TRACECVT", ROOT / "target" / "debug" / "tracecvt")
    return shutil.copy(built, tmp_path_factory.mktemp("bin") / "tracecvt")


@pytest.fixture
def tracecvt(binary, tmp_path):
    return Tracecvt(binary, tmp_path)
