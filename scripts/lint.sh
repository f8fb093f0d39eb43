#!/usr/bin/env bash
# Checks the format, the lint and the Python types. It reads the build folder, so run scripts/test.sh first.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh test lint
git ls-files -z '*.c' '*.cpp' '*.h' | xargs -0 clang-format-14 --dry-run --Werror
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy
run-clang-tidy-22 -p build -quiet -j "$(nproc)" -extra-arg=-Wno-error "^$PWD/(src|cli|python|bench|tests)/" 2>&1 |
  sed -E '/^clang-tidy|warnings? generated\.$/d'
