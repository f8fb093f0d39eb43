#!/usr/bin/env python3
"""Runs well-known programs, unmodified, on ONNX Runtime or LiteRT and then on ferrule, and compares their results.

    clients.py FOLDER --setup     installs the programs into FOLDER, and fetches their models from Hugging Face
    clients.py FOLDER [NAME...]

It needs a Python with ferrule, onnxruntime, ai-edge-litert, torch, torchvision, scikit-learn, soundfile and
huggingface_hub, and the shared inputs. Each run has a process of its own, and no network.
"""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from client_programs import MODELS, PACKAGES, PROGRAMS, Program

# These keep the programs and their engines from reporting home, and from installing what they miss.
QUIET = {
    "CI": "true",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_OFFLINE": "1",
}


def set_up(folder: Path) -> None:
    from huggingface_hub import snapshot_download

    for site, packages in PACKAGES.items():
        # Their dependencies would bring a second ONNX Runtime and a second torch.
        flags = ["-q", "--no-compile", "--no-deps", "--target", str(folder / site)]
        subprocess.run([sys.executable, "-m", "pip", "install", *flags, *packages.split()], check=True)
    for repository, patterns in MODELS.items():
        snapshot_download(repository, allow_patterns=patterns)


def refuse_network(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise OSError("the clients may not use the network")


def run_here(program: Program, folder: Path, result: Path) -> None:
    sys.addaudithook(refuse_network)
    sys.path.insert(0, str(folder / program.site))
    np.random.seed(0)
    result.write_bytes(pickle.dumps(program.run()))


def result_of(name: str, folder: Path, engine: str) -> Any:
    """None if the program fails."""
    scratch = folder / "out"
    result, log = scratch / f"{name}.{engine}.pickle", scratch / f"{name}.{engine}.log"
    launcher = ["-m", "ferrule.compat"] if engine == "ferrule" else []
    command = [sys.executable, *launcher, str(Path(__file__).resolve()), str(folder), name, "--result", str(result)]
    paths = os.pathsep.join(str(Path(path).resolve()) for path in os.environ.get("PYTHONPATH", ".").split(os.pathsep))
    settings = {"HF_HUB_OFFLINE": "1", "NUMBA_CACHE_DIR": str(scratch), "YOLO_CONFIG_DIR": str(scratch)}
    with log.open("w") as file:
        environment = {**os.environ, **settings, "PYTHONPATH": paths}
        status = subprocess.run(command, cwd=scratch, env=environment, stdout=file, stderr=file).returncode
    if status != 0:
        print(f"{name:24} fails on {engine}: see {log}", flush=True)
    return pickle.loads(result.read_bytes()) if status == 0 else None


def difference(want: Any, got: Any) -> float:
    """The largest, as a share of the magnitude where that is above 1. Infinite if any text or structure differs."""
    if isinstance(want, dict):
        return difference(sorted(want.items()), sorted(got.items()))
    if isinstance(want, list | tuple):
        return max(map(difference, want, got), default=0.0) if len(want) == len(got) else np.inf
    if isinstance(want, str) or np.shape(want) != np.shape(got):
        return 0.0 if np.array_equal(want, got) else np.inf
    gap = np.abs(np.subtract(want, got, dtype=float)).max(initial=0)
    return float(np.nan_to_num(gap / np.abs(want).max(initial=1), nan=np.inf))


def agrees(name: str, folder: Path) -> bool:
    want, got = (result_of(name, folder, engine) for engine in ("peer", "ferrule"))
    if want is None or got is None:
        return False
    gap = difference(want, got)
    is_same = gap <= PROGRAMS[name].tolerance
    print(f"{name:24} {'same' if is_same else 'DIFFERS'} ({gap:.0e})  {' '.join(str(got).split())[:70]}", flush=True)
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--setup", action="store_true")
    parser.add_argument("--result", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(PROGRAMS):
        parser.error(f"there is no client {', '.join(unknown)}")
    os.environ.update(QUIET)
    (options.folder / "out").mkdir(parents=True, exist_ok=True)
    if options.setup:
        set_up(options.folder)
    elif options.result:
        run_here(PROGRAMS[options.names[0]], options.folder, options.result)
    else:
        count = sum(agrees(name, options.folder) for name in options.names)
        print(f"{count} of {len(options.names)} clients give the same result")
        return int(count < len(options.names))
    return 0


if __name__ == "__main__":
    sys.exit(main())
