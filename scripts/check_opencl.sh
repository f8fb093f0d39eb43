#!/usr/bin/env bash
# The checks of the opencl back end that are too slow for CI. Run scripts/test.sh first, which builds.
#
#   check_opencl.sh [device] [oclgrind] [models]     by default all three
#
# The first and the last use the default device, which OCL_ICD_VENDORS can choose.
set -euo pipefail
cd "$(dirname "$0")/.."

parts=${*:-device oclgrind models}
table=$(mktemp)
trap 'rm "$table"' EXIT
products="convolution,transposed,matrix product,narrow weights,wide product"
bytes="8-bit convolution,8-bit transposed,8-bit matrix product,integer product,wide product"

# conform SETTINGS FLAG...
conform() {
  local flags=() output
  for setting in min_work=0 $1 ${isolated:-}; do flags+=(--backend-option "opencl.$setting"); done
  # Oclgrind reports on standard error, and leaves the exit status alone.
  if output=$(${tool:-} build/ferrule conform opencl "${flags[@]}" "${@:2}" 2>&1 >"$table") && [[ -z $output ]]; then
    echo "passed: ${tool:+oclgrind }$1 ${*:2:4}"
  elif [[ $output == *"the device has no"* ]]; then
    echo "not offered: ${tool:+oclgrind }$1"
  else
    echo "FAILED: ${tool:+oclgrind }$1 ${*:2}: $output" && grep ", seed" "$table"
    exit 1
  fi
}

# A device that is always full takes the largest tiles, and one that never is takes the smallest and shares their depth.
# Any family but Intel's takes the form of the kernel for subgroups of an unknown size.
conform_all() {
  local seed=0
  for occupancy in 1 1000000; do
    conform "occupancy=$occupancy" --trials 5 --seed $((seed += 5))
    for variant in registers images subgroups "subgroups family=other" local; do
      local forced="occupancy=$occupancy variant=$variant"
      conform "$forced dot=0" --trials 3 --seed $((seed += 3)) --cases "$products,$bytes"
      conform "$forced dot=1" --trials 3 --seed $seed --cases "$bytes"
      conform "$forced" --trials 2 --seed $seed --cases "$products" --precision fast
    done
  done
}

[[ $parts != *device* ]] || conform_all
[[ $parts != *oclgrind* ]] || tool="oclgrind --data-races --check-api" isolated="arena=0 cache=" conform_all
if [[ $parts == *models* ]]; then
  shared=${FERRULE_SHARED:-../shared}
  .venv/bin/python scripts/check.py "$shared/models" "$shared/cases" "$shared/field/wrong" --backends opencl,cpu,reference
fi
