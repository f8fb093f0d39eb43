"""The opencl back end, on the default device and under Oclgrind. A driver takes a second or so for each program."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule as package
from command import ROOT, Refusal, ferrule, run, save_inputs

ALONE = ["--backends", "opencl"]
X = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)


def settings(**values):
    return [word for name, value in values.items() for word in ("--backend-option", f"opencl.{name}={value}")]


@pytest.fixture
def layer(model):
    """One launch: a product, with a chain that has second inputs."""
    return model("(float[8, 8] x) => (float[8, 8] y) { p = MatMul(x, x) s = Add(p, x) r = Relu(s) y = Mul(r, p) }")


def check_layer(path, *flags):
    product = X @ X
    np.testing.assert_allclose(run(path, [X], *ALONE, *flags)[0], np.maximum(product + X, 0) * product, atol=1e-5)


def files_in(cache):
    return {path: path.stat().st_mtime_ns for path in cache.glob("opencl/*")}


def test_the_operators():
    ferrule("conform", "opencl", "--trials", 1)


PRODUCTS = "convolution,transposed,8-bit convolution,8-bit matrix product,narrow weights"


# A device that is never full shares out the depth and the rows, and one that always is takes the largest tiles.
@pytest.mark.parametrize(
    ("values", "cases"),
    [
        ({"occupancy": 1_000_000}, None),
        ({"occupancy": 1}, f"{PRODUCTS},attention"),
        ({"occupancy": 1, "variant": "images", "dot": 1}, PRODUCTS),
        ({"occupancy": 1_000_000, "variant": "local", "dot": 1}, PRODUCTS),
    ],
)
def test_the_kernels_are_clean_under_oclgrind(values, cases):
    conform = [ROOT / "build/ferrule", "conform", "opencl", "--trials", "1", "--seed", "1"]
    flags = [*settings(arena=0, cache="", min_work=0, **values), *(["--cases", cases] if cases else [])]
    result = subprocess.run(
        ["oclgrind", "--data-races", "--check-api", *conform, *flags], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


def test_the_largest_tile_in_local_memory():
    ferrule("conform", "opencl", "--trials", 2, "--cases", "wide product", *settings(variant="local", occupancy=1))


def weighted(model, rows, depth, columns):
    """A product with constant weights of small integers, and a check of its result, which is then exact."""
    x = (np.arange(rows * depth, dtype=np.float32) % 5).reshape(rows, depth)
    w = (np.arange(depth * columns) % 7).reshape(depth, columns)
    path = model(f"""(float[{rows}, {depth}] x) => (float[{rows}, {columns}] y)
        <float[{depth}, {columns}] w = {{{", ".join(map(str, w.flat))}}}> {{ y = MatMul(x, w) }}""")
    return path, lambda *flags: np.array_equal(run(path, [x], *ALONE, *flags)[0], x @ w)


def kernel_of(path, *flags):
    return json.loads(ferrule("profile", path, *ALONE, "--seconds", 0, "--json", *flags))["steps"][1]["name"]


@pytest.mark.parametrize(("family", "variant"), [("mali", "registers"), ("adreno", "images"), ("nvidia", "local")])
def test_each_family_has_its_default(model, family, variant):
    path, is_right = weighted(model, 64, 8, 64)
    flags = settings(family=family, occupancy=1)
    assert f"({variant} " in kernel_of(path, *flags)
    assert is_right(*flags)


@pytest.fixture
def break_images(monkeypatch):
    """Makes Oclgrind the only driver, and has its compiler put something else for each read of an image."""

    def put(replacement):
        monkeypatch.setenv("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
        monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", f"-Dread_imagef(image,at)={replacement}")

    return put


def test_tuning_passes_over_a_kernel_that_is_wrong(model, tmp_path, break_images):
    break_images("(float4)0")
    path, is_right = weighted(model, 1, 4, 8)
    flags = settings(family="adreno", cache=tmp_path)
    assert not is_right(*flags)
    ferrule("tune", path, *ALONE, *flags)
    assert is_right(*flags)
    assert "images" not in kernel_of(path, *flags)


def test_a_kernel_that_does_not_compile_gives_way_unless_it_is_forced(model, break_images):
    break_images("missing")
    _, is_right = weighted(model, 1, 4, 8)
    assert is_right(*settings(family="adreno", cache=""))
    with pytest.raises(Refusal, match="cannot compile"):
        is_right(*settings(variant="images", cache=""))


def test_a_device_with_little_memory(model, tmp_path):
    """The embedded profile promises only 1 KiB of local memory."""
    path = model("(float[n, 64] x, float[64, 4] w) => (float[n, 4] y) { y = MatMul(x, w) }")

    def run_with(rows):
        inputs = save_inputs(tmp_path, [np.ones((rows, 64), np.float32), np.ones((64, 4), np.float32)])
        device = ["oclgrind", "--check-api", "--local-mem-size", "1024", "--global-mem-size", "65536"]
        flags = [*ALONE, *settings(cache="", occupancy=1_000_000)]
        return subprocess.run(
            [*device, ROOT / "build/ferrule", "run", path, *inputs, *flags], capture_output=True, text=True
        )

    assert run_with(1).stdout == "y: float32[1, 4] = 64, 64, 64, 64\n"
    assert "the device allows 65536" in run_with(300).stderr


def test_graphs_split_among_three_back_ends():
    plain = ["--plugins", ROOT / "build/test-plugins", "--backend-option", "plain.share=3"]
    ferrule("conform", "plain,opencl,cpu", "--cases", "graph", "--trials", 2, *plain, *settings(min_work=0))


def test_a_chain_is_one_launch_and_the_profile_shows_the_transfers(layer):
    steps = json.loads(ferrule("profile", layer, *ALONE, "--seconds", 0, "--json"))["steps"]
    names = ["Upload", "MatMul + Add + Clamp + Mul", "Download", "Launching and waiting"]
    assert [step["operators"] for step in steps] == names
    assert steps[0]["bytes"] == steps[2]["bytes"] == X.nbytes
    assert steps[1]["ms"] > 0


def test_a_scrap_of_work_stays_on_the_cpu(layer, model):
    def placed(path):
        steps = json.loads(ferrule("inspect", path, "--backends", "opencl,cpu", "--json"))["steps"]
        return {(step["backend"], step["fallback"]) for step in steps}

    assert placed(layer) == {("cpu", "back end opencl: too little work to repay the copies")}
    assert placed(model("(float[n, 512] x, float[512, 512] w) => (float[n, 512] y) { y = MatMul(x, w) }")) == {
        ("opencl", "")
    }


def test_the_cache(layer, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_KERNEL_CACHE", "0")
    flags = settings(cache=tmp_path)

    def cost_of_a_start():
        before = os.times()
        check_layer(layer, *flags)
        return os.times().children_user - before.children_user

    cold = cost_of_a_start()
    ((path, written),) = files_in(tmp_path).items()
    assert cost_of_a_start() < cold / 5
    assert files_in(tmp_path) == {path: written}

    sound = path.read_bytes()
    path.write_bytes(damaged := sound[:-100] + bytes([sound[-100] ^ 1]) + sound[-99:])
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: check_layer(layer, *flags), range(2)))
    assert list(files_in(tmp_path)) == [path]
    assert path.read_bytes() != damaged


def test_the_cache_drops_what_was_used_longest_ago(layer, tmp_path):
    (tmp_path / "opencl").mkdir()
    files = [tmp_path / "opencl" / name for name in ("notes.txt", "1.program", "2.program", "3.program")]
    for time, file in enumerate(files):
        file.write_bytes(bytes(2**20))
        os.utime(file, (time, time))
    check_layer(layer, *settings(cache=tmp_path, cache_mib=2))
    assert [file.exists() for file in files] == [True, False, False, True]
    assert len(files_in(tmp_path)) == 3


def test_tuning_is_kept(layer, tmp_path):
    flags = settings(cache=tmp_path)
    assert "tuned 1 kernel" in ferrule("tune", layer, *ALONE, *flags)
    tuned = files_in(tmp_path)
    assert {path.suffix for path in tuned} == {".program", ".tuning"}
    ferrule("tune", layer, *ALONE, *flags)
    check_layer(layer, *flags)
    assert files_in(tmp_path) == tuned


def test_a_cache_that_cannot_be_written_stops_only_tuning(layer):
    check_layer(layer, *settings(cache=layer))
    with pytest.raises(Refusal, match="cannot be written"):
        ferrule("tune", layer, *ALONE, *settings(cache=layer))


def test_fast_precision_stores_halves(model):
    weights = ", ".join(map(str, X.flat))
    path = model(f"""(float[8, 8] x) => (float[8, 8] y) <float[8, 8] w = {{{weights}}}> {{
        p = MatMul(x, w) r = Relu(p) y = MatMul(r, w) }}""")
    expected = np.maximum(X @ X, 0) @ X
    error = np.abs(package.load(path, backends=["opencl"], precision="fast").run([X])["y"] - expected).max()
    assert 1e-6 < error / np.abs(expected).max() < 2e-3


def test_without_a_driver_only_the_gpu_is_missing(layer, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "no OpenCL driver is installed" in ferrule("devices")
    run(layer, [X])
    with pytest.raises(Refusal, match="no OpenCL driver is installed"):
        run(layer, [X], "--backends", "opencl,cpu")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": 99}, "no device 99"),
        ({"speed": 1}, "no setting 'speed'"),
        ({"arena": "x"}, "whole"),
        ({"variant": "fast"}, "one of registers, images"),
        ({"variant": "subgroups"}, "has no subgroups"),
    ],
)
def test_bad_settings_are_named(layer, options, words):
    with pytest.raises(package.Error, match=words):
        package.load(layer, backends=["opencl"], backend_options={"opencl": options})
