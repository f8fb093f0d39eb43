"""Runs a Python program with ferrule in the place of ONNX Runtime and LiteRT."""

import argparse
import runpy
import sys
from pathlib import Path

from ferrule.compat import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ferrule.compat", description=__doc__)
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module, not a script")
    parser.add_argument("program", nargs=argparse.PARSER, help="the script or the module, and then its own arguments")
    arguments = parser.parse_args()
    sys.argv = arguments.program
    program = sys.argv[0]
    if not arguments.is_module:
        if not Path(program).exists():
            parser.error(f"there is no script {program}")
        if not sys.flags.safe_path:
            sys.path[0] = str(Path(program).resolve().parent)  # as `python SCRIPT` has it
    install()
    if arguments.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
