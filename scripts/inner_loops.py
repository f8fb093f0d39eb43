#!/usr/bin/env python3
"""Counts the instructions in the inner loop of each full-size tile of the GEMM microkernels, and fails if one spills.

inner_loops.py build/src/CMakeFiles/kernels_avx2.dir
inner_loops.py build-aarch64/src/CMakeFiles/kernels_neon*.dir --objdump aarch64-linux-gnu-objdump --mca cortex-a53
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

MULTIPLY = re.compile(r"vdpbf16ps|(\{vex\} )?(vfmadd|v?pmaddwd|vpdp|mulps|fmla|smlal|sdot|smmla)")
BRANCH = re.compile(r"(?:j\w+|b\.\w+|cbn?z\s+\w+,)\s+([0-9a-f]+) ")
LOAD = re.compile(r"ld|(?!lea|prefetch|nop|data16|cs )\S+\s.*\(%")
SPILL = re.compile(r"%.mm.*\(%r[sb]p\)|\(%r[sb]p\).*%.mm|\s[qd]\d+,.*\[sp")


def count(pattern: re.Pattern[str], loop: list[str]) -> int:
    return sum(pattern.match(instruction) is not None for instruction in loop)


def inner_loop(function: str) -> list[str]:
    """Of the loops with no other branch in them, the one that multiplies most."""
    code = [(int(address, 16), text) for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)$", function, re.M)]
    loops = [
        [text for address, text in code if int(branch[1], 16) <= address <= end]
        for end, last in code
        if (branch := BRANCH.match(last))
    ]
    return max((loop for loop in loops if count(BRANCH, loop) == 1), key=lambda loop: count(MULTIPLY, loop))


def modelled_cycles(loop: list[str], processor: str) -> str:
    command = ["llvm-mca-14", "-mtriple=aarch64", f"-mcpu={processor}", "-mattr=+dotprod,+i8mm", "-iterations=100"]
    report = subprocess.run(command, input="\n".join(loop[:-1]), capture_output=True, text=True, check=True).stdout
    return f", {int(re.findall(r'Total Cycles: +([0-9]+)', report)[0]) / 100:.0f} cycles on {processor}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="of an instruction set's object files")
    parser.add_argument("--objdump", default="objdump")
    parser.add_argument("--mca", metavar="CPU", help="also ask llvm-mca for the cycles on this Arm core")
    options = parser.parse_args()
    spills = 0
    for folder in options.folders:
        for path in sorted(folder.rglob("microkernels/*.o")):
            command = [options.objdump, "-dC", "--no-show-raw-insn", str(path)]
            for function in subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n"):
                tile = re.match(r".*run_tiles<.*::(\w+)>?, (6|8), (\d)>", function)
                if not tile or int(tile[2]) * int(tile[3]) not in (12, 18, 24):
                    continue
                loop = inner_loop(function)
                spilled = sum(SPILL.search(instruction) is not None for instruction in loop)
                spills += spilled
                print(
                    f"{folder.stem} {tile[1]} {tile[2]} x {tile[3]}: {len(loop)} instructions, "
                    f"{count(MULTIPLY, loop)} multiply, {count(LOAD, loop)} load, {spilled} spill"
                    + (modelled_cycles(loop, options.mca) if options.mca else "")
                )
    return int(spills > 0)


if __name__ == "__main__":
    sys.exit(main())
