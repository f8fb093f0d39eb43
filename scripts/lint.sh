#!/usr/bin/env bash
# Checks the format, the lint and the Python types.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build test lint
git ls-files -z '*.c' '*.cpp' '*.h' | xargs -0 clang-format-14 --dry-run --Werror
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy
# Clang cannot read GCC's precompiled headers. Without them, it also finds the includes that they would make up for.
cmake --preset test -B build-lint --log-level=WARNING -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
run-clang-tidy-22 -p build-lint -quiet -j "$(nproc)" -extra-arg=-Wno-error "^$PWD/(src|cli|delegate|python|bench|tests|docs)/" 2>&1 |
  sed -E '/^clang-tidy|warnings? generated\.$/d'
