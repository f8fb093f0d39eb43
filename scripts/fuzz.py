#!/usr/bin/env python3
"""Builds the fuzz targets of tests/fuzz, seeds them, and runs each until it has spent its time or finds a fault.

    fuzz.py                           all ten, for 20 minutes of CPU time each
    fuzz.py onnx npy --minutes 1

It needs `scripts/setup.sh fuzz`, and for the seeds the build that scripts/test.sh makes. A corpus is kept, and grows
from run to run. To repeat a finding, pass its file to the target: build-fuzz/fuzz_onnx FILE.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from command import ROOT
from fuzz_seeds import SEEDS, write_seeds

# By target. Mutants grow, and large ones are only slower.
LONGEST_INPUT = (
    dict.fromkeys(["onnx", "tflite", "armnn", "sound"], 16384)
    | dict.fromkeys(["npz", "picture"], 4096)
    | dict.fromkeys(["npy", "text", "labels", "cache"], 512)
)
# An input that takes longer or allocates more is a finding. The targets' limits keep honest work far below both.
GUARDS = ["-timeout=60", "-malloc_limit_mb=256", "-rss_limit_mb=2048"]


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(target: str, build: Path, corpus: Path, minutes: float) -> bool:
    """Whether it found nothing. libFuzzer's own limit is on wall time, which says little on a busy machine."""
    log = corpus.with_suffix(".log")
    flags = [
        f"-max_len={LONGEST_INPUT[target]}",
        f"-artifact_prefix={corpus}-",
        "-print_final_stats=1",
        "-print_funcs=0",
        *GUARDS,
    ]
    spent = 0.0
    command: list[str | Path] = [build / f"fuzz_{target}", *flags, corpus]
    with (
        log.open("wb") as out,
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, stderr=out, env={**os.environ, "TMPDIR": scratch}) as process,
    ):
        while process.poll() is None:
            spent = cpu_seconds(process)
            if spent >= 60 * minutes:
                process.send_signal(signal.SIGUSR1)
            time.sleep(1)
    report = log.read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", report) or ["0"]
    verdict = "nothing found" if process.returncode == 0 else f"a fault: see {log}"
    print(f"{target}: {int(runs[-1]):,} inputs in {spent / 60:.1f} minutes; {verdict}", flush=True)
    if process.returncode != 0:
        # The log may not outlive the machine. After the last line of progress come the cause and the input.
        print(re.split(r"^#\d+\t.*\n", report, flags=re.MULTILINE)[-1], flush=True)
    return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--corpora", type=Path, default=ROOT / "build-fuzz/corpora")
    parser.add_argument("--built", type=Path, help="a folder in which the targets are built already")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(SEEDS):
        parser.error(f"there is no target {', '.join(unknown)}")

    if not options.built:
        subprocess.run(["cmake", "--preset", "fuzz", "--log-level=WARNING"], cwd=ROOT, check=True)
        subprocess.run(["cmake", "--build", "--preset", "fuzz"], cwd=ROOT, check=True)
    clean = True
    for target in options.targets:
        corpus = options.corpora.resolve() / target
        if not corpus.exists():
            write_seeds(target, corpus, LONGEST_INPUT[target] // 2)
        clean &= fuzz(target, options.built or ROOT / "build-fuzz", corpus, options.minutes)
    return int(not clean)


if __name__ == "__main__":
    sys.exit(main())
