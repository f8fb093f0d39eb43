#!/usr/bin/env bash
# Installs what is missing of the named groups: build, test, lint, docs, cross, fuzz, systems, wheels, wine.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
  [build]="g++ cmake ninja-build libprotozero-dev libflatbuffers-dev libcli11-dev libfmt-dev nlohmann-json3-dev libstb-dev ocl-icd-opencl-dev
           libsndfile1-dev libsoxr-dev libjpeg-dev libwebp-dev libtiff-dev libexif-dev libpng-dev libzip-dev"
  [test]="libgtest-dev libarmnn-dev libarmnn-cpuref-backend22 libbenchmark-dev pkg-config python3-dev python3-venv pocl-opencl-icd oclgrind"
  [lint]="git clang-format-14 clang-tidy-22"
  [docs]="doxygen"
  [cross]="g++-aarch64-linux-gnu g++-arm-linux-gnueabihf qemu-user googletest"
  [fuzz]="clang-22 libclang-rt-22-dev llvm-22"
  [systems]="python3-venv googletest"
  [wheels]="dpkg-dev git zip"
  [wine]="wine wine64"
)

missing=()
for group in "$@"; do
  for package in ${packages[$group]:?is not one of: ${!packages[*]}}; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
done

if ((${#missing[@]} > 0)) && ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so you may need your system's equivalents of: ${missing[*]}" >&2
elif ((${#missing[@]} > 0)); then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing ${missing[*]}"
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
fi

if [[ " $* " == *" test "* ]] && ! cmp -s requirements-dev.txt .venv/requirements-dev.txt; then
  python3 -m venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
  cp requirements-dev.txt .venv/
fi

if [[ " $* " == *" systems "* && ! -x .venv-zig/bin/python-zig ]]; then
  python3 -m venv .venv-zig
  .venv-zig/bin/pip install --quiet --disable-pip-version-check ziglang==0.17.1
fi

if [[ " $* " == *" wheels "* && ! -e .conda/whole ]]; then
  command -v micromamba >/dev/null || { echo "The wheels' compilers come from conda-forge: install micromamba" >&2; exit 1; }
  create() { micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/.conda/$1" "${@:2}"; }
  create gcc gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 gxx_impl_linux-aarch64=14.3 sysroot_linux-aarch64=2.28
  # These would make every program look for libraries in this folder.
  rm .conda/gcc/lib/gcc/*/*/specs
  for version in 3.11 3.12; do
    create "python$version" "python=$version" pip
    ".conda/python$version/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore \
      auditwheel build nanobind==3.1.0 numpy patchelf scikit-build-core
  done
  touch .conda/whole
fi
