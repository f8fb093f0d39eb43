#!/usr/bin/env bash
# Sets up, builds, and runs the tests. Any arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build test
cmake --preset test "$@"
cmake --build --preset test
ctest --preset test --parallel "$(nproc)"
.venv/bin/pytest
