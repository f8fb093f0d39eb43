"""A function that two instruction sets' kernels shared could be linked from the copy that this processor cannot run."""

import subprocess
from pathlib import Path

import pytest

OBJECTS = Path(__file__).parents[1] / "build" / "src" / "CMakeFiles"


def test_each_instruction_set_defines_only_its_own_symbols():
    folders = list(OBJECTS.glob("kernels_*.dir"))
    if not folders:
        pytest.skip("there is no build in build/")
    for folder in folders:
        command = ["nm", "--demangle", "--defined-only", "--extern-only", "--just-symbols", *folder.rglob("*.o")]
        symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        namespace = f"::{folder.stem.removeprefix('kernels_')}::"
        assert symbols
        assert [symbol for symbol in symbols if namespace not in symbol] == []
