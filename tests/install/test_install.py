"""Installs the build, moves the installation, and uses it as another project would."""

import ctypes
import os
import re
import subprocess

import pytest
from tiny_decoders import write_decoder

from command import ROOT

DIGITS = ROOT / "examples/digits/digits.onnx"
C_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]


def call(*command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", ROOT / "build", "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libferrule.so"))


def pkg_config(library, *flags):
    return call(
        "pkg-config", "--cflags", "--libs", *flags, "ferrule", PKG_CONFIG_PATH=library.parent / "pkgconfig"
    ).split()


def test_a_cmake_project(prefix, tmp_path):
    call("cmake", "-S", ROOT / "examples", "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    assert call(tmp_path / "build_graph") == "0 5 0 3 steepest at 1\n"
    assert call(tmp_path / "run_model", DIGITS).endswith(": 1 10\n")


def test_the_c_api_through_pkg_config(library, model, tmp_path):
    path = model("""(float[n] x, float[2] total) => (float[2] y, float[2] next) {
        scaled = my.Scale <by = 3, unit = "cm"> (x) next = Add(total, scaled) y = Neg(next) }""")
    call("cc", *C_FLAGS, ROOT / "tests/c_api/c_api.c", "-o", tmp_path / "test", *pkg_config(library))
    call(tmp_path / "test", path, LD_LIBRARY_PATH=library.parent)


def test_a_language_model_from_c(library, tmp_path):
    call("cc", *C_FLAGS, ROOT / "tests/c_api/language.c", "-o", tmp_path / "test", *pkg_config(library))
    call(tmp_path / "test", write_decoder(tmp_path / "decoder.onnx"), LD_LIBRARY_PATH=library.parent)


def test_a_static_c_program(library, tmp_path):
    source = ROOT / "examples/run_model.c"
    call("cc", *C_FLAGS, "-static", source, "-o", tmp_path / "run", *pkg_config(library, "--static"))
    assert call(tmp_path / "run", DIGITS).endswith(": 1 10\n")


def test_the_command(prefix):
    assert "float32" in call(prefix / "bin/ferrule", "inspect", DIGITS)
    assert "--model-path" in call(prefix / "bin/ExecuteNetwork")


def test_the_delegate_stands_alone(library):
    delegate = library.with_name("libferrule_delegate.so")
    assert "libferrule" not in call("readelf", "--dynamic", delegate).replace(delegate.name, "")
    symbols = call("nm", "--dynamic", "--defined-only", "--format=just-symbols", delegate).split()
    assert symbols == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]


def test_the_example_back_end(prefix, tmp_path):
    call("cmake", "-S", ROOT / "examples/backend", "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    table = call(prefix / "bin/ferrule", "conform", "dense", "--plugins", tmp_path)
    assert re.search(r"[1-9]\d* +\d+ +0  matrix product", table)


def test_the_command_and_the_library_find_the_opencl_plug_in(prefix, library):
    assert "opencl" in call(prefix / "bin/ferrule", "devices")
    api, options, model = ctypes.CDLL(library), ctypes.c_void_p(), ctypes.c_void_p()
    api.ferrule_last_error.restype = ctypes.c_char_p
    api.ferrule_options_new(ctypes.byref(options))
    api.ferrule_options_set_backends(options, (ctypes.c_char_p * 1)(b"opencl"), ctypes.c_size_t(1))
    api.ferrule_options_set_backend_option(options, b"opencl", b"device", b"99")
    assert api.ferrule_model_load(bytes(DIGITS), options, ctypes.byref(model)) != 0
    assert b"there is no device 99" in api.ferrule_last_error()
    api.ferrule_options_free(options)


def test_the_library_is_small_and_needs_only_the_runtimes(library):
    assert library.stat().st_size < 6_000_000
    needed = re.findall(r"NEEDED.*\[(.+?)\.so", call("readelf", "--dynamic", library))
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libstdc++", "libgcc_s"}


def test_it_exports_all_of_the_c_api_and_nothing_private(prefix, library):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    symbols = call("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library).splitlines()
    assert set(re.findall(r"FERRULE_API .*?\b(ferrule_\w+)\(", headers)) <= set(symbols)
    declared = set(re.findall(r"FERRULE_OP\((\w+)|FERRULE_API (?:[^(;{]*? )??(\w+)(?= [:{]|\()", headers))
    owners = {
        re.search(r"ferrule_\w+|(?:(?<=ferrule::backend::)|(?<=ferrule::)(?!backend::))\w+(::Impl)?", symbol)[0]
        for symbol in symbols
    }
    assert owners <= {descriptor or other for descriptor, other in declared}
