#!/usr/bin/env python3
"""Measures the resident memory that a second session on a model adds, after a run of each.

It fails if that is more than the session's arena and a small allowance for its plan and outputs.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import ferrule

MIB = 1 << 20
ALLOWANCE = 2 * MIB


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    start = resident_bytes()
    model = ferrule.Model(parser.parse_args().model)
    inputs = [np.ones([n if isinstance(n, int) else 1 for n in port.shape or ()], port.dtype) for port in model.inputs]

    sessions = []
    sizes = [start]
    for _ in range(2):
        sessions.append(ferrule.Session(model, threads=1))
        sessions[-1].run(inputs)
        sizes.append(resident_bytes())

    first, second = np.diff(sizes)
    arena = sessions[-1].arena_bytes
    print(f"the model and its first session: {first / MIB:.1f} MiB, with {model.weight_bytes / MIB:.1f} MiB of weights")
    print(f"a second session: {second / MIB:.1f} MiB, with an arena of {arena / MIB:.1f} MiB")
    return int(second > arena + ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
