#!/usr/bin/env python3
"""Times one call from Python, inputs and outputs included, in ferrule and in LiteRT.

On a tiny TFLite model that is nearly all overhead. It fails unless ferrule takes under half of LiteRT's time.
"""

import argparse
import sys
import timeit

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import ferrule

CALLS = 20_000
ROUNDS = 15


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a TFLite model of one input and one output")
    path = parser.parse_args().model

    session = ferrule.load(path, threads=1)
    interpreter = Interpreter(model_path=path, num_threads=1)
    interpreter.allocate_tensors()
    [source], [sink] = interpreter.get_input_details(), interpreter.get_output_details()
    source_index, sink_index = source["index"], sink["index"]
    array = np.ones(source["shape"], source["dtype"])

    def call_ferrule() -> object:
        return session.run([array])

    def call_litert() -> object:
        interpreter.set_tensor(source_index, array)
        interpreter.invoke()
        return interpreter.get_tensor(sink_index)

    # The engines take turns, so that a slow spell of the machine hits both.
    rounds = [[timeit.timeit(call, number=CALLS) for call in (call_ferrule, call_litert)] for _ in range(ROUNDS)]
    ours, theirs = np.min(rounds, axis=0) / CALLS * 1e6
    print(f"ferrule {ours:.2f} us, LiteRT {theirs:.2f} us: {ours / theirs:.2f} of its time")
    return int(ours >= theirs / 2)


if __name__ == "__main__":
    sys.exit(main())
