#!/usr/bin/env bash
# Installs the Python package from the sdist and from the last commit, each into a new environment outside the checkout,
# and runs a model with each. That is two builds, so it uses ccache if it is there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

if command -v ccache >/dev/null; then
  # pip builds in a new folder each time. With the build inside it, the paths that ccache sees stay the same.
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1 TMPDIR=$work SKBUILD_BUILD_DIR=build
fi

git clone --quiet "$root" checkout
python3 -m venv tools
tools/bin/pip install --quiet --disable-pip-version-check build
tools/bin/python -m build --sdist --outdir dist checkout

digits=$root/examples/digits
for source in dist/*.tar.gz "git+file://$work/checkout"; do
  echo "== $source"
  python3 -m venv --clear user
  user/bin/pip install --quiet --disable-pip-version-check --no-cache-dir "$source"
  user/bin/ferrule run "$digits/digits.onnx" --input "$digits/seven.png" --labels "$digits/labels.txt" --top 1
  user/bin/ExecuteNetwork -m "$digits/digits.onnx" -s 1,1,28,28
  user/bin/ferrule devices | grep opencl
  user/bin/python -c 'import ctypes, sys, ferrule, numpy
ctypes.CDLL(ferrule.delegate_path())
session = ferrule.load(sys.argv[1], backends=["opencl", "cpu"])
print(session.run(numpy.zeros((1, *session.inputs[0].shape[1:]), "float32")))' "$digits/digits.onnx"
done
