#!/usr/bin/env bash
# Installs each wheel and archive that scripts/package.sh has written into DIR, and runs a model with it. A wheel goes into
# a new environment with no compiler on its path. Those for AArch64 run under QEMU, and that for Windows under Wine.
set -euo pipefail
shopt -s nullglob
packages=$(realpath "${1:?usage: check_packages.sh DIR}")
cd "$(dirname "$0")/.."
root=$PWD
scripts/setup.sh cross systems wheels wine
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

digits="$work/chiffres à lire"
cp -r "$root/examples/digits" "$digits"
arm_libgcc=$(echo "$root"/.conda/gcc/lib/gcc/aarch64-conda-linux-gnu/*)
declare -A emulators=(
  [x86_64]="env PATH=/nonexistent"
  [aarch64]="env PATH=/nonexistent $(command -v qemu-aarch64) -L $root/.conda/gcc/aarch64-conda-linux-gnu/sysroot -E LD_LIBRARY_PATH=$arm_libgcc"
)
declare -A platforms=([x86_64]=linux-64 [aarch64]=linux-aarch64)

# classify COMMAND...
classify() { "$@" run "$digits/digits.onnx" --input "$digits/seven.png" --labels "$digits/labels.txt" --top 1 | grep seven; }

# check_wheel FILE MACHINE PYTHON
check_wheel() {
  local environment=$work/python$3-$2 emulator
  read -ra emulator <<<"${emulators[$2]}"
  echo "== $(basename "$1"), on Python $3"
  micromamba create --quiet --yes --override-channels --channel conda-forge --platform "${platforms[$2]}" \
    --prefix "$environment" "python=$3" pip
  "$root/.conda/python3.12/bin/python" -m pip download --quiet --dest wheels --only-binary :all: --python-version "$3" \
    --platform "manylinux_2_28_$2" numpy
  "${emulator[@]}" "$environment/bin/python" -m pip install --quiet --no-compile --no-index --find-links wheels --root-user-action ignore "$1"
  classify "${emulator[@]}" "$environment/bin/ferrule"
  "${emulator[@]}" "$environment/bin/ferrule" devices | grep ^opencl
  "${emulator[@]}" "$environment/bin/python" -c 'import ctypes, sys, ferrule, numpy
ctypes.CDLL(ferrule.delegate_path())
(scores,) = ferrule.load(sys.argv[1]).run(numpy.zeros((1, 1, 28, 28), "float32")).values()
assert scores.shape == (1, 10) and numpy.isfinite(scores).all()' "$digits/digits.onnx"
}

for machine in x86_64 aarch64; do
  for wheel in "$packages"/*cp311*_$machine.whl; do check_wheel "$wheel" "$machine" 3.11; done
  for wheel in "$packages"/*abi3*_$machine.whl; do check_wheel "$wheel" "$machine" 3.13; done
  for archive in "$packages"/*-{linux,musl}-$machine.tar.gz; do
    echo "== $(basename "$archive")"
    tar -xf "$archive"
    read -ra emulator <<<"${emulators[$machine]}"
    classify "${emulator[@]}" "$(basename "$archive" .tar.gz)/bin/ferrule"
  done
done

# A C program finds the archive through CMake, and loads a model through the shared library.
mkdir client
cat >client/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(client LANGUAGES C)
find_package(ferrule REQUIRED)
add_executable(client client.c)
target_link_libraries(client PRIVATE ferrule::ferrule)
END
cat >client/client.c <<'END'
#include <ferrule/ferrule.h>
int main(int count, char** words) {
  ferrule_model* model;
  return count != 2 || ferrule_model_load(words[1], 0, &model) != 0;
}
END
cp "$digits/digits.onnx" .
build_client() {
  cmake -S client -B "client/$1" -G Ninja --toolchain "$root/cmake/toolchains/$1.cmake" "-DCMAKE_PREFIX_PATH=$work/$2" >/dev/null
  cmake --build "client/$1" >/dev/null
}

for archive in "$packages"/*-linux-x86_64.tar.gz; do
  build_client linux-x86_64 "$(basename "$archive" .tar.gz)"
  client/linux-x86_64/client digits.onnx
done
for archive in "$packages"/*-macos-arm64.tar.gz; do
  echo "== $(basename "$archive"), which can only be linked to"
  tar -xf "$archive"
  build_client macos-arm64 "$(basename "$archive" .tar.gz)"
done
for archive in "$packages"/*-windows-x86_64.zip; do
  echo "== $(basename "$archive")"
  cmake -E tar xf "$archive"
  folder=$(basename "$archive" .zip)
  export WINEDEBUG=-all LC_ALL=C.UTF-8 WINEPATH=$work/$folder/bin
  classify wine "$folder/bin/ferrule.exe"
  wine "$folder/bin/ferrule.exe" devices | grep ^opencl
  build_client windows-x86_64 "$folder"
  wine client/windows-x86_64/client.exe digits.onnx
done
echo "All passed."
