#!/usr/bin/env bash
# Compiles src/base for the systems that CI cannot run. It needs the build folder that scripts/test.sh makes.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh systems
declare -A folders=(
  [x86_64-windows-gnu]=windows
  [aarch64-macos.13.0]="posix macos"
  [x86_64-linux-musl]="posix linux"
  [aarch64-linux-musl]="posix linux"
)
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT
zig=$(echo .venv-zig/lib/*/site-packages/ziglang/zig)

for target in "${!folders[@]}"; do
  echo "src/base for $target"
  sources=(src/base/*.cpp)
  for folder in ${folders[$target]}; do sources+=("src/base/system/$folder"/*.cpp); done
  for folder in ${folders[$target]}; do mkdir -p "$objects/src/base/system/$folder"; done
  printf '%s\n' "${sources[@]}" | xargs -P "$(nproc)" -I FILE "$zig" c++ -target "$target" -std=c++20 -O1 -g0 -Wall -Wextra \
    -Werror -Wno-missing-field-initializers -Iinclude -Isrc -Ibuild/generated -c FILE -o "$objects/FILE.o"
done
