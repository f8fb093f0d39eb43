#!/usr/bin/env bash
# Cross-builds the back ends' tests for aarch64 or armhf, and runs them under QEMU. Further arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A processors=([aarch64]="neoverse-v2 cortex-a55 cortex-a76 cortex-a53" [armhf]=armhf)
target=${1:?give aarch64 or armhf}
read -ra emulated <<<"${processors[$target]:?is neither aarch64 nor armhf}"

scripts/setup.sh build cross
# The kernels set their own optimisation, and the rest builds faster with less.
cmake --preset "$target" -DCMAKE_CXX_FLAGS_RELEASE=-O1 "${@:2}"
cmake --build --preset "$target" --target gemm_tests backends_tests
export FERRULE_TRIALS_PERCENT=${FERRULE_TRIALS_PERCENT:-25}
printf '%s\n' "${emulated[@]}" | xargs -P "$(nproc)" -I CPU ctest --preset CPU -R '^(gemm|backends)$'
