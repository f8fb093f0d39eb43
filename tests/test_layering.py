"""A layer includes only itself and the layers before it, and clients see only the public headers."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "ferrule",
    "base",
    "simd",
    "gemm",
    "tensor",
    "graph",
    "ops",
    "formats",
    "passes",
    "partition",
    "backends",
    "runtime",
    "derive",
    "training",
    "language",
    "quantize",
    "vision",
    "c_api",
]
RUNTIME_PHASES = ["compile", "plan", "run", "model", "session", "builder"]


def includes(folder):
    """Each file under the folder, with each header that it includes."""
    pattern = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)
    found = [(file, header) for file in folder.rglob("*.[hc]*") for header in pattern.findall(file.read_text())]
    assert found, f"{folder} has no sources"
    return found


def test_every_folder_is_a_layer():
    assert {folder.name for folder in (ROOT / "src").iterdir() if folder.is_dir()} == set(LAYERS[1:])


@pytest.mark.parametrize("layer", LAYERS)
def test_includes_go_only_down(layer):
    folder = ROOT / ("include" if layer == "ferrule" else "src") / layer
    forbidden = {"..", *LAYERS[LAYERS.index(layer) + 1 :]}
    assert [(file, header) for file, header in includes(folder) if header.split("/")[0] in forbidden] == []


@pytest.mark.parametrize(("layer", "unknown"), [("passes", "formats"), ("backends", "formats"), ("backends", "passes")])
def test_layers_that_do_not_know_each_other(layer, unknown):
    assert [(file, header) for file, header in includes(ROOT / "src" / layer) if header.startswith(f"{unknown}/")] == []


@pytest.mark.parametrize("phase", RUNTIME_PHASES)
def test_the_runtime_includes_only_earlier_phases(phase):
    later = tuple(f"runtime/{name}/" for name in RUNTIME_PHASES[RUNTIME_PHASES.index(phase) + 1 :])
    assert [(file, header) for file, header in includes(ROOT / "src/runtime" / phase) if header.startswith(later)] == []


@pytest.mark.parametrize("client", ["cli", "delegate", "python/bindings", "src/backends/opencl"])
def test_clients_use_only_the_public_api(client):
    forbidden = {"..", *LAYERS[1:]}
    private = {header for _, header in includes(ROOT / client) if header.split("/")[0] in forbidden}
    # The calls to the system are plumbing, too subtle to have twice and no business of the public API.
    assert [header for header in private if not re.fullmatch(r"base/system/\w+\.h", header)] == []


def test_only_one_folder_knows_the_system():
    pattern = re.compile(
        r"_WIN32|__APPLE__|__linux__|__ANDROID__|__GLIBC__|#include <(sys/|unistd|pthread|dlfcn|windows)"
    )
    sources = [
        file for name in ("src", "include", "cli", "delegate", "python") for file in (ROOT / name).rglob("*.[hc]*")
    ]
    outside = [
        file for file in sources if file.suffix in (".h", ".cpp") and ROOT / "src/base/system" not in file.parents
    ]
    assert [file for file in outside if pattern.search(file.read_text())] == []
