"""Loading plug-ins, the conformance suite, and graphs that are split among back ends."""

import json
import re
import shutil
import subprocess

import pytest

from command import ROOT, Refusal, ferrule

PLUGINS = ROOT / "build/test-plugins"
DIGITS = ROOT / "examples/digits/digits.onnx"


def library(path, source, *flags):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)


def problem_with(name, folder):
    listed = {backend["name"]: backend for backend in json.loads(ferrule("devices", "--plugins", folder, "--json"))}
    with pytest.raises(Refusal) as refusal:
        ferrule("inspect", DIGITS, "--plugins", folder, "--backends", f"{name},cpu")
    assert listed[name]["problem"] in str(refusal.value)
    return listed[name]["problem"]


def test_another_version_is_refused(tmp_path):
    library(tmp_path / "ferrule-old.so", "int ferrule_plugin_version() { return 0; } void ferrule_plugin() {}")
    assert "built for version 0" in problem_with("old", tmp_path)


def test_a_file_that_is_no_plug_in_is_refused(tmp_path):
    library(tmp_path / "ferrule-other.so", "int other;")
    (tmp_path / "ferrule-text.so").write_text("hello")
    assert "is no plug-in" in problem_with("other", tmp_path)
    assert "ferrule-text.so" in problem_with("text", tmp_path)


def test_a_missing_driver_library_is_named(tmp_path):
    library(tmp_path / "libdriver.so", "void start() {}")
    library(tmp_path / "ferrule-npu.so", "void start(); void run() { start(); }", f"-L{tmp_path}", "-ldriver")
    (tmp_path / "libdriver.so").unlink()
    assert "libdriver.so" in problem_with("npu", tmp_path)


def test_folders_come_from_the_flag_or_the_environment(monkeypatch, tmp_path):
    assert "plain" not in ferrule("devices")
    with pytest.raises(Refusal, match="no folder of plug-ins"):
        ferrule("devices", "--plugins", tmp_path / "absent")
    monkeypatch.setenv("FERRULE_PLUGINS", f"{tmp_path}:{PLUGINS}")
    assert "plain" in ferrule("devices")


def test_the_cpu_conforms():
    ferrule("conform", "cpu")


@pytest.mark.parametrize(("operator", "case"), [("Conv", "8-bit convolution"), ("Softmax", "softmax")])
def test_the_suite_finds_a_fault(operator, case):
    conform = ["conform", "plain", "--plugins", PLUGINS, "--cases", case, "--trials", 5]
    ferrule(*conform)
    with pytest.raises(Refusal, match="5 of 5 trials failed"):
        ferrule(*conform, "--backend-option", f"plain.fault={operator}")


def test_random_graphs_split_at_random_among_three_back_ends(tmp_path):
    settings = []
    for name, share in [("first", 3), ("second", 2)]:
        shutil.copy(PLUGINS / "ferrule-plain.so", tmp_path / f"ferrule-{name}.so")
        settings += ["--backend-option", f"{name}.share={share}", "--backend-option", f"{name}.seed={name}"]
    table = ferrule(
        "conform", "first,second,cpu", "--plugins", tmp_path, "--cases", "graph", "--trials", 300, *settings
    )
    assert int(table.split()[-4]) > 200


def test_inspect_shows_the_partition_and_the_reasons():
    flags = ["--plugins", PLUGINS, "--backends", "plain,cpu", "--backend-option", "plain.share=2"]
    shown = ferrule("inspect", DIGITS, *flags)
    assert re.search(r"subgraph +steps +back end", shown)
    assert re.search(r"cpu +back end plain: its lot was not drawn", shown)
    assert "subgraph" not in ferrule("inspect", DIGITS)
