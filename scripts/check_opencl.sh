#!/usr/bin/env bash
# The checks of the opencl back end that are too slow for CI. Run scripts/test.sh first, which builds.
set -euo pipefail
cd "$(dirname "$0")/.."

shared=${FERRULE_SHARED:-../shared}
conform=(build/ferrule conform opencl --backend-option opencl.min_work=0)
"${conform[@]}"
for occupancy in 1 1000000; do
  # Oclgrind reports on standard error, and leaves the exit status alone.
  complaints=$(oclgrind --data-races --check-api "${conform[@]}" --trials 10 --backend-option opencl.arena=0 \
    --backend-option opencl.cache= --backend-option opencl.occupancy=$occupancy 2>&1 >/dev/null) || true
  [[ -z $complaints ]] || { echo "$complaints" >&2 && exit 1; }
done
.venv/bin/python scripts/check.py "$shared/models" "$shared/cases" --backends opencl,cpu,reference
