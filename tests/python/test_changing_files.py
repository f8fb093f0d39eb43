"""A loaded model does not depend on its files."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import ferrule

IDS = np.array([5, 2900])


def write_model(path, seed, external=False):
    """A table that runs read where it lies, and weights that are packed. Each is large enough to be let go of."""
    random = np.random.default_rng(seed)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        graph (int64[n] ids) => (float[n, 2048] y) { rows = Gather(table, ids) y = MatMul(rows, weights) }""")
    for name, shape in (("table", (3000, 512)), ("weights", (512, 2048))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32), name))
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


def overwrite(folder):
    for path in folder.iterdir():
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size // 2))
            file.truncate()


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("map_files", [None, False])
def test_files_may_be_overwritten(tmp_path, external, backend, map_files):
    path = write_model(tmp_path / "model.onnx", 0, external)
    session = ferrule.load(path, backends=[backend], map_files=map_files)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    expected = session.run(IDS)["y"]
    overwrite(tmp_path)
    assert_array_equal(session.run(IDS)["y"], expected)
    np.testing.assert_allclose(session.run(IDS[:1])["y"], expected[:1], atol=1e-3)


def test_what_needs_the_file_later_gets_the_same_or_an_error(tmp_path):
    path = write_model(tmp_path / "model.onnx", 0)
    kept, discarding = ferrule.load(path, map_files=False), ferrule.load(path)
    write_model(path, 1)
    assert_array_equal(pickle.loads(pickle.dumps(kept)).run(IDS)["y"], kept.run(IDS)["y"])
    with pytest.raises(ferrule.Error, match="overwritten"):
        pickle.dumps(discarding)
    with pytest.raises(ferrule.Error, match="overwritten"):
        discarding.model.save_onnx(tmp_path / "saved.onnx")


def test_a_file_that_is_deleted_can_still_be_pickled(tmp_path):
    session = ferrule.load(write_model(tmp_path / "model.onnx", 0))
    (tmp_path / "model.onnx").unlink()
    assert_array_equal(pickle.loads(pickle.dumps(session)).run(IDS)["y"], session.run(IDS)["y"])


def test_a_pickle_does_not_take_other_external_data(tmp_path):
    pickled = pickle.dumps(ferrule.load(write_model(tmp_path / "model.onnx", 0, external=True)))
    with (tmp_path / "weights").open("r+b") as file:
        file.write(bytes(4))
    with pytest.raises(ferrule.Error, match="changed"):
        pickle.loads(pickled)


def test_a_mapped_file_may_be_replaced_by_renaming(tmp_path):
    path = write_model(tmp_path / "model.onnx", 0)
    session = ferrule.load(path, map_files=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    expected = session.run(IDS)["y"]
    write_model(tmp_path / "new.onnx", 1).rename(path)
    assert_array_equal(session.run(IDS)["y"], expected)


@pytest.mark.parametrize("is_store", [True, False])
def test_weights_in_the_shared_store_of_a_hub_cache(tmp_path, is_store):
    expected = ferrule.load(write_model(tmp_path / "model.onnx", 0, external=True)).run(IDS)["y"]
    snapshot = tmp_path / "hub/models--a--b/snapshots/0123"
    snapshot.mkdir(parents=True)
    for name, key in (("model.onnx", "ab" * 32), ("weights", "cd" * 32)):
        blob, own = tmp_path / "hub/blobs" / key[:2] / key, tmp_path / "hub/models--a--b/blobs" / key
        for path in (blob, own):
            path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(tmp_path / name, blob)
        own.symlink_to(os.path.relpath(blob, own.parent))
        (snapshot / name).symlink_to(os.path.relpath(own, snapshot))
    if is_store:
        (tmp_path / "hub/blobs/.huggingface-shared-blobs").write_text("1\n")
        assert_array_equal(ferrule.load(snapshot / "model.onnx").run(IDS)["y"], expected)
    else:
        with pytest.raises(ferrule.Error, match="outside"):
            ferrule.load(snapshot / "model.onnx")
