#!/usr/bin/env python3
"""Loads and runs truncated and bit-flipped copies of the shared models. Each must end in a result or a ferrule.Error.

    PYTHONPATH=build/python check_damaged.py                 10,000 copies
    PYTHONPATH=build/python check_damaged.py --only 4711     one of them, which is also saved

Each copy has a process of its own, with 2 GB of address space and 10 s of CPU time.
"""

import argparse
import os
import resource
import signal
import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ferrule
from cases import Array, find_models, read_case
from command import SHARED

CAPS = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 10, resource.RLIMIT_CORE: 0}
# By a child's exit status. The last is a failure, as is any signal.
ENDINGS = ["gave a result", "refused at load", "refused in the run", "raised something else"]
BLOCK = 32


@dataclass
class Original:
    path: Path
    content: Array
    inputs: list[Array]
    structure: Array
    """The starts of the blocks that do not look like weights."""


def read_original(path: Path) -> Original:
    content = np.fromfile(path, np.uint8)
    blocks = content[: content.size // BLOCK * BLOCK].reshape(-1, BLOCK)
    # A FlatBuffer's tables are small numbers, and so mostly zeros. A protocol buffer's nodes are mostly names.
    zeros = (blocks == 0).mean(1)
    letters = ((blocks >= ord(" ")) & (blocks <= ord("z"))).mean(1)
    structure = BLOCK * np.flatnonzero(((zeros > 0.3) & (zeros < 1)) | (letters > 0.7))
    return Original(path, content, read_case(path).inputs, structure)


def damaged(original: Original, random: np.random.Generator) -> bytes:
    """One copy in ten is cut short. The others have flipped bits, nine in ten of them outside the weights."""
    if random.random() < 0.1:
        return original.content[: random.integers(original.content.size)].tobytes()
    content = original.content.copy()
    for _ in range(random.choice([1, 1, 2, 4, 8])):
        aimed = random.choice(original.structure) + random.integers(BLOCK)
        content[aimed if random.random() < 0.9 else random.integers(content.size)] ^= 1 << int(random.integers(8))
    return content.tobytes()


def attempt(content: bytes, inputs: list[Array]) -> int:
    """An index of ENDINGS."""
    for cap, most in CAPS.items():
        resource.setrlimit(cap, (most, most))
    refusal = 1
    try:
        model = ferrule.Model(content, threads=1)
        refusal = 2
        ferrule.Session(model, threads=1).run(inputs)
    except ferrule.Error as error:
        return refusal if str(error) else 3
    except BaseException:
        traceback.print_exc()
        return 3
    return 0


def ending_of(content: bytes, inputs: list[Array]) -> tuple[str, float]:
    """With the CPU time that it took."""
    if (child := os.fork()) == 0:
        os._exit(attempt(content, inputs))
    _, status, usage = os.wait4(child, 0)
    code = os.waitstatus_to_exitcode(status)
    return ENDINGS[code] if code >= 0 else f"died of {signal.Signals(-code).name}", usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--only", type=int, nargs="+")
    options = parser.parse_args()
    originals = [read_original(path) for path in find_models([SHARED / "models"])]
    if not originals:
        parser.error(f"{SHARED} has no models")
    # A small model has as much structure as a large one, and is quicker to try.
    shares = np.array([original.content.size for original in originals]) ** -0.25

    endings = Counter[str]()
    longest = 0.0
    for number in options.only or range(options.count):
        random = np.random.default_rng(number)
        original = originals[random.choice(len(originals), p=shares / shares.sum())]
        content = damaged(original, random)
        if options.only:
            Path(f"damaged_{number}{original.path.suffix}").write_bytes(content)
        ending, seconds = ending_of(content, original.inputs)
        endings[ending] += 1
        longest = max(longest, seconds)
        if ending not in ENDINGS[:3]:
            print(f"copy {number}, of {original.path.name}, {ending}", flush=True)

    print(f"Of {endings.total()} copies of {len(originals)} models, the slowest of which took {longest:.1f} s:")
    for ending, count in endings.most_common():
        print(f"{count:7} {ending}")
    return int(not endings.keys() <= set(ENDINGS[:3]))


if __name__ == "__main__":
    sys.exit(main())
