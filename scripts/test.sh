#!/usr/bin/env bash
# Sets up, builds, and runs the tests. Any arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build test
cmake --preset test -DFERRULE_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python" "$@"
cmake --build --preset test
ctest --preset test --parallel "$(nproc)"
.venv/bin/pytest
