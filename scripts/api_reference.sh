#!/usr/bin/env bash
# Writes the API reference to build/reference: cpp/ for C++ and C, and python/. It needs the build of scripts/test.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test docs
export FERRULE_REFERENCE=build/reference
mkdir -p "$FERRULE_REFERENCE"
doxygen docs/Doxyfile
PYTHONPATH=build/python .venv/bin/pdoc --output-directory "$FERRULE_REFERENCE/python" ferrule ferrule.chat ferrule.ray ferrule.compat
