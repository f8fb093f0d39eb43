#!/usr/bin/env bash
# Writes every package into DIR: the sdist, the wheels, and an archive for each system, or for those that are named.
# It runs on Debian 12 for x86-64, and keeps its work in build-package, so a second run builds only what has changed.
set -euo pipefail
out=$(realpath -m "${1:?usage: package.sh DIR [SYSTEM...]}")
shift
systems=("$@")
((${#systems[@]} > 0)) || systems=(linux-x86_64 linux-aarch64 musl-x86_64 musl-aarch64 windows-x86_64 macos-arm64)
cd "$(dirname "$0")/.."

scripts/setup.sh build systems wheels
work=$PWD/build-package
tools=$PWD/.conda/python3.12/bin
name=ferrule-$(sed -n 's/^project(ferrule VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
mkdir -p "$out" "$work"

# Debian's sources of the libraries that the command bundles, with its security fixes.
bundled=(zlib libzip libexif libwebp libjpeg-turbo libpng1.6 tiff libogg libvorbis flac opus libsndfile libsoxr)
fetch_sources() (
  [[ -d $work/sources ]] && exit
  mkdir -p "$work/apt/lists/partial" "$work/apt/sources.list.d"
  cd "$work/apt"
  sed 's/^Types: .*/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >sources.list.d/debian.sources
  apt=(apt-get -qq -o Dir::Etc::SourceList=- -o "Dir::Etc::SourceParts=$PWD/sources.list.d" -o "Dir::State=$PWD"
    -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source --download-only "${bundled[@]}" >/dev/null
  rm -rf sources && mkdir sources
  for package in "${bundled[@]}"; do dpkg-source --no-copy -x "$package"_*.dsc "sources/$package" >/dev/null 2>&1; done
  mv sources "$work"
)

# collect_licenses SYSTEM FOLDER
collect_licenses() {
  local zig=(.venv-zig/lib/*/site-packages/ziglang/lib) nanobind=(.conda/python3.12/lib/python3.12/site-packages/nanobind)
  mkdir -p "$2"
  for package in "${bundled[@]}"; do cp "$work/sources/$package/debian/copyright" "$2/$package.txt"; done
  for package in libprotozero-dev libflatbuffers-dev libcli11-dev libfmt-dev nlohmann-json3-dev libstb-dev opencl-c-headers; do
    cp "/usr/share/doc/$package/copyright" "$2/${package%-dev}.txt"
  done
  # Debian's notices refer to these.
  cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1} "$2"
  case $1 in
    linux-*)
      cp "$nanobind"-*.dist-info/licenses/LICENSE "$2/nanobind.txt"
      sed '/\*\//q' "$nanobind/ext/robin_map/include/tsl/robin_map.h" >"$2/robin-map.txt"
      cp /usr/share/doc/gcc-12-base/copyright "$2/libstdc++.txt"
      ;;
    musl-*) cp "$zig/libc/musl/COPYRIGHT" "$2/musl.txt" ;;&
    windows-*) cp "$zig/libc/mingw/COPYING" "$2/mingw-w64.txt" ;;&
    *) cp "$zig/libcxx/LICENSE.TXT" "$2/libc++.txt" ;;
  esac
}

# build_wheel SYSTEM PYTHON: the library is compiled once, since both versions of Python share the build folder.
build_wheel() {
  local machine=${1#linux-} raw=$work/$1/wheel
  rm -rf "$raw"
  _PYTHON_HOST_PLATFORM=$1 SETUPTOOLS_EXT_SUFFIX=.cpython-${2/./}-$machine-linux-gnu.so \
    ".conda/python$2/bin/python" -m build --wheel --no-isolation --outdir "$raw" "-Cbuild-dir=$work/$1/ferrule" \
    "-Ccmake.define.CMAKE_TOOLCHAIN_FILE=$PWD/cmake/toolchains/$1.cmake" "-Ccmake.define.FERRULE_BUNDLED=$work/$1/bundled" \
    -Cinstall.strip=false
  # It cannot be told another machine's platform, so it finds the oldest that the wheel suits, which must not be newer.
  PATH=$tools:$PATH auditwheel repair --plat auto --only-plat --wheel-dir "$raw/checked" "$raw"/*.whl
  [[ $(ls "$raw/checked") =~ manylinux_2_(1[0-9]|2[0-8])_ ]] || { echo "The wheel needs a glibc after 2.28" >&2 && exit 1; }
  cp "$raw"/checked/*.whl "$out"
}

write_archive() {
  local folder=$name-$1
  rm -rf "${work:?}/$folder"
  cmake --install "$work/$1/ferrule" --component Unspecified --prefix "$work/$folder" >/dev/null
  if [[ $1 == windows-* ]]; then
    rm -f "$out/$folder.zip"
    (cd "$work" && zip -qr "$out/$folder.zip" "$folder")
  else
    tar -C "$work" --owner=0 --group=0 -czf "$out/$folder.tar.gz" "$folder"
  fi
}

fetch_sources
for system in "${systems[@]}"; do
  echo "== $system"
  prefix=$work/$system/bundled
  if [[ ! -d $prefix/licenses ]]; then
    cmake -S cmake/bundled -B "$work/$system/bundling" -G Ninja --toolchain "$PWD/cmake/toolchains/$system.cmake" \
      --install-prefix "$prefix" "-DSOURCES=$work/sources"
    cmake --build "$work/$system/bundling"
    collect_licenses "$system" "$prefix/licenses"
  fi
  if [[ $system == linux-* ]]; then
    build_wheel "$system" 3.11
    build_wheel "$system" 3.12
  else
    cmake --preset "$system" -B "$work/$system/ferrule" -DFERRULE_BUILD_TESTS=OFF "-DFERRULE_BUNDLED=$prefix"
  fi
  cmake --build "$work/$system/ferrule"
  write_archive "$system"
done

"$tools/python" -m build --sdist --no-isolation --outdir "$out"
# Three of the bundled libraries are under the LGPL, which asks that their sources go with them.
tar -C "$work" --owner=0 --group=0 -czf "$out/$name-bundled-sources.tar.gz" sources
ls -l "$out"
