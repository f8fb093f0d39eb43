#!/usr/bin/env bash
# Sets up, builds, and classifies the bundled digit. Any arguments go to `ferrule run` instead.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

"$root/scripts/setup.sh" build
cmake -S "$root" --preset release --log-level=WARNING
cmake --build "$root/build" --target ferrule_cli

digits=$root/examples/digits
(($# > 0)) || set -- "$digits/digits.onnx" --input "$digits/seven.png" --labels "$digits/labels.txt"
exec "$root/build/ferrule" run "$@"
