#!/usr/bin/env python3
"""Converts float ONNX vision models for ncnn with pnnx, into ~/.cache/ferrule/ncnn. race.py does so when it must.

ncnn_files.py ZOO ../shared/models
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

from cases import Case, find_models
from zoo_cases import case_for, is_quantized

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ferrule/ncnn"


class ConversionError(Exception):
    pass


def suits_ncnn(case: Case) -> bool:
    takes_images = all(array.ndim == 4 and array.dtype == np.float32 for array in case.inputs)
    return case.model.suffix == ".onnx" and takes_images and not is_quantized(case.model)


def ncnn_graph(case: Case) -> Path:
    """The .param file for the case's input shapes. The weights are beside it, in a .bin file."""
    pnnx = distribution("pnnx")
    shapes = ",".join(f"[{','.join(map(str, array.shape))}]f32" for array in case.inputs)
    status = case.model.stat()
    key = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns} {shapes} {pnnx.version}".encode()).hexdigest()
    graph, log = (CACHE / f"{case.model.stem}-{key[:12]}.{suffix}" for suffix in ("param", "log"))
    # The log is written last, and for a failure too, which is then not tried again.
    if not log.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            folder = Path(name)
            # pnnx writes many files beside its input.
            (folder / "model.onnx").symlink_to(case.model.resolve())
            # The program needs no PyTorch, unlike the package round it.
            command = [str(pnnx.locate_file("pnnx/pnnx")), "model.onnx", f"inputshape={shapes}", "fp16=0"]
            result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            if result.returncode == 0:
                for file in folder.glob("model.ncnn.*"):
                    file.rename(graph.with_suffix(file.suffix))
            log.write_bytes(result.stdout)
    if not graph.exists():
        raise ConversionError(f"pnnx failed; to try again, delete {log}")
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    for case in filter(suits_ncnn, map(case_for, find_models(parser.parse_args().paths))):
        try:
            print(ncnn_graph(case), flush=True)
        except ConversionError as error:
            print(error, flush=True)


if __name__ == "__main__":
    main()
