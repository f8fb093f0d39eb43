#!/usr/bin/env python3
"""Counts the global memory that a large product loads, for ferrule's local-memory kernel and for CLBlast's GEMM.

Both run under the simulator Oclgrind, so the counts need no GPU. It needs oclgrind, libclblast, pyopencl and onnx.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import clblast
import pyopencl as cl
from products import check, operands, write_product

import ferrule

ROWS, DEPTH, COLUMNS = 256, 128, 256
# CLBlast's own settings for NVIDIA: its default, and those with the largest tile, for the GeForce GTX 1070.
NAMES = ["KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB", "NDIMC", "NWG", "SA", "SB", "STRM", "STRN", "VWM", "VWN"]
NVIDIA = {
    "CLBlast, NVIDIA default": [32, 2, 8, 8, 32, 32, 32, 64, 1, 1, 0, 0, 4, 2],
    "CLBlast, GTX 1070": [16, 2, 32, 16, 128, 32, 8, 128, 1, 1, 1, 0, 4, 1],
}


def multiply(engine: str) -> None:
    a, b = operands(ROWS, DEPTH, COLUMNS)
    if engine in NVIDIA:
        gemm = clblast.Gemm(cl.get_platforms()[0].get_devices()[0], a, b)
        gemm.override("GemmRoutine", {"XGEMM_MIN_INDIRECT_SIZE": 0})
        gemm.override("Xgemm", {"GEMMK": 0, "KREG": 1, **dict(zip(NAMES, NVIDIA[engine], strict=True))})
        gemm.run()
        return check(engine, gemm.result(), a @ b)
    # The product is small, to suit a simulator, so the device is said to be too.
    settings = {"family": "nvidia", "occupancy": 1, "cache": ""}
    with tempfile.TemporaryDirectory() as folder:
        path = write_product(Path(folder) / "product.onnx", a, b)
        session = ferrule.load(path, backends=["opencl"], backend_options={"opencl": settings})
        return check(engine, session.run([a])["c"], a @ b)


def loaded_bytes(engine: str) -> tuple[int, int]:
    """By the kernel that multiplies, and by all, which for CLBlast includes those that transpose."""
    command = ["oclgrind", "--inst-counts", "--num-threads", "1", sys.executable, __file__, engine]
    counts = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.replace(",", "")
    kernels = re.findall(r"for kernel '(\w+)':.*?load global \((\d+) bytes\)", counts, re.DOTALL)
    own = [int(count) for name, count in kernels if name in ("product", "Xgemm")]
    return own[0], sum(int(count) for _, count in kernels)


def main() -> int:
    if len(sys.argv) > 1:
        multiply(sys.argv[1])
        return 0
    print(f"Global bytes loaded for each multiply-add of {ROWS} x {DEPTH} x {COLUMNS}: the GEMM kernel, all kernels")
    counts = {engine: loaded_bytes(engine) for engine in ("ferrule", *NVIDIA)}
    for engine, pair in counts.items():
        print(f"{engine:24}", *(f"{count / (ROWS * DEPTH * COLUMNS):8.4f}" for count in pair))
    return 0 if counts["ferrule"][0] == min(own for own, _ in counts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
