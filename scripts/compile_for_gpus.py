#!/usr/bin/env python3
"""Compiles the kernels that models would run with on an NVIDIA and an Intel GPU, and fails if one spills a register.

    compile_for_gpus.py MODEL...

No GPU is needed. The models run on the default OpenCL device, with each family's defaults, and the sources are taken
from the cache. Intel's defaults need a device with its subgroups, such as its CPU runtime. The compilers are Clang with
libclc and the CUDA toolkit's ptxas, and ocloc.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import ferrule

Usage = tuple[int, int]


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{result.stdout}")
    return result.stdout


def number_after(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)


def compile_for_nvidia(source: Path, flags: list[str]) -> Usage:
    """The registers of a work-item, and the bytes that it spills or keeps on a stack."""
    ptx = source.with_suffix(".ptx")
    toolkit = Path(shutil.which("ptxas") or "ptxas").resolve().parent.parent
    libraries = ["/usr/lib/clc/nvptx64--nvidiacl.bc", toolkit / "nvvm/libdevice/libdevice.10.bc"]
    links = [word for library in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library))]
    run("clang-22", "--target=nvptx64--nvidiacl", "-march=sm_86", "-O3", "-S", *links, *flags, source, "-o", ptx)
    log = run("ptxas", "--gpu-name", "sm_86", "--verbose", ptx, "--output-file", source.with_suffix(".cubin"))
    return number_after(r"Used (\d+) registers", log), number_after(r"(\d+) bytes (?:spill|stack)", log)


def compile_for_intel(source: Path, flags: list[str]) -> Usage:
    """The width of a subgroup, and the bytes that it spills or keeps in private memory."""
    # Debian 12's driver lacks Khronos's dot product, and so would be given the emulation.
    source.write_text(source.read_text().replace("#define DOT 1\n", "#define DOT 4\n"))
    binary = source.with_suffix("")
    target = ["-device", "tgllp", "--format", "zebin", "-output_no_suffix", "-out_dir", str(source.parent)]
    run("ocloc", "compile", "-file", source, "-options", " ".join(flags), "-output", binary.name, *target)
    notes = binary.read_bytes().decode("latin-1")
    width = number_after(r"simd_size: +(\d+)", notes)
    if width == 0:
        raise SystemExit(f"ocloc's binary of {source} describes no kernel")
    return width, number_after(r"usage: +(?:spill_fill_space|private_space|single_space)\s+size: +(\d+)", notes)


# A GeForce RTX 3060 has 28 compute units, and an Iris Xe has 96.
TARGETS: dict[str, tuple[dict[str, object], Callable[[Path, list[str]], Usage], str]] = {
    "nvidia": ({"family": "nvidia", "occupancy": 28 * 512, "dot": 0}, compile_for_nvidia, "registers"),
    "intel": ({"family": "intel", "occupancy": 96 * 64}, compile_for_intel, "lanes"),
}


def run_once(path: Path, settings: dict[str, object]) -> None:
    backends, options = ["opencl", "cpu", "reference"], {"opencl": settings}
    if any(port.name.startswith("past") for port in ferrule.Model(path).inputs):
        decoder = ferrule.LanguageModel(path, backends=backends, backend_options=options)
        for count in (128, 1):
            decoder.feed([0] * count)
    else:
        session = ferrule.load(path, backends=backends, backend_options=options)
        session.run(
            [
                np.zeros([size if isinstance(size, int) else 1 for size in port.shape or ()], port.dtype)
                for port in session.inputs
            ]
        )


def take_sources(cache: Path) -> list[tuple[Path, list[str]]]:
    """An entry starts with a checksum, the device, the compiler's options and the source."""
    sources = []
    for entry in sorted(cache.glob("opencl/*.program")):
        _, _, flags, source = entry.read_bytes().partition(b"\0")[0].decode().split("\n", 3)
        entry.with_suffix(".cl").write_text(source)
        sources.append((entry.with_suffix(".cl"), flags.split()))
    return sources


def check(path: Path, family: str) -> bool:
    settings, compile_one, unit = TARGETS[family]
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor() as pool:
        run_once(path, {**settings, "cache": cache})
        sources = take_sources(Path(cache))
        usages = list(pool.map(lambda pair: compile_one(*pair), sources))
        for (source, _), (_, spilled) in zip(sources, usages, strict=True):
            if spilled:
                kernel = re.findall(r"kernel (?:\w+ )?void (\w+)", source.read_text())[0]
                sizes = re.findall(r"#define ((?:TILE_\w+|LOCAL|SUBGROUPS|QUADS|SPLIT|SHARES) \d+)", source.read_text())
                print(f"  {kernel} spills {spilled} bytes: {', '.join(sizes)}")
    counts = [count for count, _ in usages]
    spilling = sum(spilled > 0 for _, spilled in usages)
    print(f"{path.name} for {family}: {len(usages)} kernels, {min(counts)} to {max(counts)} {unit}, {spilling} spill")
    return spilling == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--families", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    passed = [check(path, family) for path in options.models for family in options.families]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
