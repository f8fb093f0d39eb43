"""Full disks, killed writers and scarce address space, each in a process of its own."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ferrule
from command import ROOT

DIGITS = ROOT / "examples/digits/digits.onnx"
PIXELS = np.random.default_rng(0).random((64, 1, 28, 28), np.float32)
COMMAND = ROOT / "build/ferrule"


def limited(limit, size, *command):
    def apply():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(limit, (size, size))

    packages = {"PYTHONPATH": str(Path(ferrule.__file__).parent.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, preexec_fn=apply, env=packages, capture_output=True, text=True, timeout=300)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=[{}, {"output_0.npy": b"old", "saved.onnx": b"old"}], ids=["empty", "replacing"])
def folder(request, tmp_path):
    """A folder that the test must leave as it is."""
    folder = tmp_path / "out"
    folder.mkdir()
    for name, content in request.param.items():
        (folder / name).write_bytes(content)
    yield folder
    assert contents(folder) == request.param


def test_a_save_meets_a_full_disk_and_then_is_killed(folder):
    # Python ignores the signal, so the first write past the limit fails. The second ends the process in mid-file.
    script = f"""if True:
        import ferrule, signal
        model = ferrule.Model({str(DIGITS)!r})
        for _ in range(2):
            try:
                model.save_onnx({str(folder / "saved.onnx")!r})
            except ferrule.Error as error:
                print(error, flush=True)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"""
    result = limited(resource.RLIMIT_FSIZE, 1000, sys.executable, "-c", script)
    assert (result.returncode, result.stdout) == (
        -signal.SIGXFSZ,
        f"cannot write {folder}/saved.onnx: File too large\n",
    )


def test_the_command_meets_a_full_disk(folder, tmp_path):
    np.save(tmp_path / "x.npy", PIXELS)
    result = limited(
        resource.RLIMIT_FSIZE, 1000, COMMAND, "run", DIGITS, "-i", tmp_path / "x.npy", "--output-dir", folder
    )
    assert result.returncode == 1
    assert "output_0.npy: File too large" in result.stderr


def test_a_full_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([COMMAND, "inspect", DIGITS], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "cannot write" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--map"], ["--no-map"]])
def test_a_file_that_outgrows_the_address_space(tmp_path, flags):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(1 << 30)
    result = limited(resource.RLIMIT_AS, 1 << 29, COMMAND, "inspect", tmp_path / "huge.onnx", *flags)
    assert result.returncode == 1
    assert "huge.onnx: out of memory" in result.stderr


def test_a_run_does_without_threads_that_cannot_start(tmp_path):
    np.save(tmp_path / "x.npy", PIXELS)
    flags = ["-i", tmp_path / "x.npy", "--output-dir", tmp_path, "--threads", "64"]
    assert limited(resource.RLIMIT_AS, 1 << 26, COMMAND, "run", DIGITS, *flags).returncode == 0
    (expected,) = ferrule.load(DIGITS).run(PIXELS).values()
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-5)
