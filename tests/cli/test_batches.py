"""`ferrule run` and `ferrule eval` on many files."""

import contextlib
import json
import os
import pty
import subprocess

import numpy as np
import pytest

from command import ROOT, Refusal, ferrule, load_outputs

FERRULE = ROOT / "build/ferrule"


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.float32(values))


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def folder(tmp_path):
    for name, value in [("a", 1), ("b", 2), ("deep/a", 3), (".hidden", 4)]:
        save(tmp_path / f"in/{name}.npy", [value])
    return tmp_path / "in"


def test_folders_patterns_and_lists(identity, folder):
    def values(*arguments):
        lines = lines_of(ferrule("run", identity("float[1]"), *arguments, "--json"))
        return {os.path.relpath(line["file"], folder): line["outputs"][0]["values"][0] for line in lines}

    assert values(folder) == values("-i", f"x={folder}") == {"a.npy": 1, "b.npy": 2, "deep/a.npy": 3}
    assert values(folder / "*.npy") == values("-i", folder / "a.npy", folder / "b.npy") == {"a.npy": 1, "b.npy": 2}
    with pytest.raises(Refusal, match="no file matches"):
        values(folder / "*.png")


def test_a_bad_file_does_not_end_the_run(identity, folder, tmp_path):
    (folder / "aa.npy").write_text("not a tensor")
    save(folder / "ab.npy", [1, 2])
    command = [FERRULE, "run", identity("float[1]"), folder, "--json", "-o", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert ["error" in line for line in lines_of(result.stdout)] == [False, True, True, False, False]
    assert all(words in result.stderr for words in ["aa.npy", "ab.npy", "2 of 5 files failed"])
    assert "\x1b" not in result.stderr
    assert [load_outputs(tmp_path / "out" / name)[0].item() for name in ["a.npy", "deep/a.npy"]] == [1, 3]


def test_inputs_are_paired_and_each_file_starts_with_fresh_state(model, folder):
    path = model(
        "(float[1] x, float[1] w, float[1] old) => (float[1] y, float[1] new) { new = Sum(x, w, old) y = Neg(new) }"
    )
    printed = ferrule("run", path, "--state", "new=old", "-i", folder, "-i", folder, "--json")
    assert [line["outputs"][0]["values"] for line in lines_of(printed)] == [[-2], [-4], [-6]]
    with pytest.raises(Refusal, match="one input has 3 files and another has 1"):
        ferrule("run", path, "--state", "new=old", "-i", folder, "-i", folder / "deep")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_and_colour(identity, folder, no_color):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(
        [FERRULE, "run", identity("float[1]"), folder], stdout=terminal, stderr=terminal, env=environment, check=True
    )
    os.close(terminal)
    shown = ""
    with os.fdopen(screen, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        while piece := stream.read(4096):
            shown += piece.decode()
    assert "] 2/3" in shown
    assert ("\x1b[1m" in shown) == (not no_color)


@pytest.fixture
def evaluate(identity):
    """A model whose scores are its input, so that each example says where its class comes."""
    return lambda *arguments: json.loads(ferrule("eval", identity("float[1, 7]"), *arguments, "--json"))


def ranked(label, place):
    """Scores in which the class has that place, from 0."""
    order = [other for other in range(7) if other != label]
    order.insert(place, label)
    return [-np.argsort(order)]


def test_eval_counts_top_1_and_top_5(evaluate, tmp_path):
    for label, place in [(0, 0), (2, 0), (2, 1), (2, 4), (6, 5)]:
        save(tmp_path / f"set/{label}/{place}.npy", ranked(label, place))
    report = evaluate(tmp_path / "set")
    assert (report["examples"], report["top1"], report["top5"]) == (5, 0.4, 0.8)
    assert [(c["name"], c["examples"], c["top5"]) for c in report["classes"]] == [("0", 1, 1), ("2", 3, 1), ("6", 1, 0)]
    assert [(mistake["expected"], mistake["got"]) for mistake in report["mistakes"]] == [("2", "0")] * 2 + [("6", "0")]
    with pytest.raises(Refusal, match="has a class 6"):
        evaluate(tmp_path / "set", "--offset", 1)


def test_eval_matches_names_to_labels_or_to_their_order(evaluate, tmp_path):
    (tmp_path / "labels").write_text("a\nn0123 tabby, tabby cat\nc\nn0456 dog\ne\nf\ng\n")
    for name, label in [("Tabby_Cat", 1), ("n0456", 3), ("g", 6)]:
        save(tmp_path / f"set/{name}/x.npy", ranked(label, 0))
    assert evaluate(tmp_path / "set", "--labels", tmp_path / "labels")["top1"] == 1
    with pytest.raises(Refusal, match="give --labels"):
        evaluate(tmp_path / "set")
    save(tmp_path / "set/zebra/x.npy", ranked(0, 0))
    with pytest.raises(Refusal, match="'zebra' is not among the labels"):
        evaluate(tmp_path / "set", "--labels", tmp_path / "labels")

    for label, name in enumerate("abcdef", 1):
        save(tmp_path / f"sorted/{name}/x.npy", ranked(label, 0))
    assert evaluate(tmp_path / "sorted", "--offset", 1)["top1"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "my a.npy 1\nb.npy 2",
        "\ufeffmy a.npy\t1\r\n\r\nb.npy\t2\r\n",
        'path,label\n"my a.npy","1"\nb.npy, 2,\n',
        "my a.npy,1.0\nb.npy,2.0\n",
        "1,my a.npy\r2,b.npy\r",
        "# two files\nmy a.npy;1\n  b.npy;2  \n",
    ],
)
def test_eval_reads_lists(evaluate, tmp_path, text):
    save(tmp_path / "my a.npy", ranked(1, 0))
    save(tmp_path / "b.npy", ranked(2, 1))
    (tmp_path / "list").write_text(text, newline="")
    report = evaluate(tmp_path / "list")
    assert (report["examples"], report["top1"], report["top5"]) == (2, 0.5, 1)


def test_eval_reports_bad_lines_and_files(evaluate, tmp_path):
    save(tmp_path / "a.npy", ranked(1, 0))
    (tmp_path / "list").write_text("a.npy 1\na.npy\n")
    with pytest.raises(Refusal, match="list:2: expected a path and a class"):
        evaluate(tmp_path / "list")
    (tmp_path / "list").write_text("a.npy 1\na.npy n/a\n")
    with pytest.raises(Refusal, match="'n/a' is not"):
        evaluate(tmp_path / "list")
    (tmp_path / "list").write_text("gone.npy 1\na.npy 1\n")
    with pytest.raises(Refusal, match=r"(?s)gone\.npy.*1 of 2 files failed"):
        evaluate(tmp_path / "list")


def test_a_stray_file_is_reported_and_passed_over(identity, tmp_path):
    save(tmp_path / "data/0/a.npy", [[2, 1]])
    save(tmp_path / "data/1/a.npy", [[1, 2]])
    (tmp_path / "data/1/Thumbs.db").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    for verb in ("run", "eval"):
        command = [FERRULE, verb, identity("float[1, 2]"), tmp_path / "data", "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "Thumbs.db" in result.stderr
        assert "Thumbs.db" not in result.stdout
    assert json.loads(result.stdout)["top1"] == 1


def test_a_list_may_have_more_columns(identity, tmp_path):
    save(tmp_path / "a.npy", [[1, 2]])
    (tmp_path / "list.csv").write_text('file,class,note\na.npy,1,"checked, twice"\n')
    assert json.loads(ferrule("eval", identity("float[1, 2]"), tmp_path / "list.csv", "--json"))["top1"] == 1
