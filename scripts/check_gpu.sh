#!/usr/bin/env bash
# Checks and times the opencl back end on your GPU, and writes a report to send in: check_gpu.sh [DEVICE [REPORT]].
# Run scripts/test.sh first, which builds. For the race, install libclblast, and torch and torchvision in .venv or in the
# environment of $PYTHON.
set -uo pipefail
device=${1:-0}
report=$(realpath -m "${2:-gpu-report.md}")
cd "$(dirname "$0")/.." || exit

python=${PYTHON:-.venv/bin/python}
shared=${FERRULE_SHARED:-../shared}
"$python" -c 'import pyopencl' 2>/dev/null || "$python" -m pip install --quiet pyopencl
log=$(mktemp)
trap 'rm "$log" "$log.one"' EXIT

# row NAME COMMAND...
row() {
  local name=$1 verdict=passed
  "${@:2}" >"$log.one" 2>&1 || verdict=FAILED
  if grep -q 'the device has no' "$log.one"; then verdict="not offered"; fi
  [[ $verdict != FAILED ]] || { echo "== $name" && tail -n 40 "$log.one"; } >>"$log"
  echo "| $name | $verdict |"
}

conform() { build/ferrule conform opencl --backend-option "opencl.device=$device" --backend-option opencl.min_work=0 "$@"; }

products="convolution,transposed,matrix product,8-bit convolution,8-bit transposed,8-bit matrix product,narrow weights,wide product"
{
  printf '# %s\n\n```\n%s\n```\n\n' "$(build/ferrule --version)" "$(build/ferrule devices | grep '^opencl')"
  printf '| Check | Result |\n|---|---|\n'
  row "Conformance, defaults" conform --trials 10
  for variant in registers images subgroups local; do
    forced=(--trials 4 --backend-option "opencl.variant=$variant")
    row "$variant" conform "${forced[@]}" --cases "$products" --backend-option opencl.dot=0
    row "$variant, dot products" conform "${forced[@]}" --cases "8-bit convolution,8-bit matrix product" --backend-option opencl.dot=1
    row "$variant, fast precision" conform "${forced[@]}" --cases "convolution,narrow weights" --precision fast
  done
  if [[ -d $shared/models ]]; then
    row "Published models" "$python" scripts/check.py "$shared/models" --backends opencl,cpu,reference \
      --backend-option "opencl.device=$device"
  else
    echo "| Published models | not run: set FERRULE_SHARED to a folder that has models |"
  fi
  echo
  PYTHONPATH=build/python "$python" bench/gpu/race_gpu.py --ferrule build/ferrule --device "$device" || echo "The race failed." >>"$log"
  [[ ! -s $log ]] || printf '\n```\n%s\n```\n' "$(cat "$log")"
} | tee "$report"
echo "The report is in $report" >&2
[[ ! -s $log ]]
