import os
import signal
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule

# Despite its name, this is what keeps Ray to the loopback address on any system. Ray reads it when it is imported.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
ray = pytest.importorskip("ray")

from ray.cluster_utils import Cluster  # noqa: E402

from ferrule.ray import Predictor  # noqa: E402

ROWS = np.arange(14.0).reshape(7, 2)


@pytest.mark.parametrize("batch", ["n", 1, 3])
def test_any_batch_suits_any_model(model, batch):
    path = model(f"(float[{batch}, 2] x) => (float[{batch}, 2] y) {{ y = Neg(x) }}")
    result = Predictor(path, columns={"x": "rows"})({"rows": ROWS, "id": np.arange(7)})
    assert list(result) == ["id", "y"]
    assert_array_equal(result["y"], -ROWS)


def test_rows_of_different_shapes(model):
    ragged = np.fromiter([ROWS[0], ROWS[:, 0]], object)
    result = Predictor(model("(float[n, m] x) => (float[n, m] y) { y = Neg(x) }"))({"x": ragged})
    assert [row.tolist() for row in result["y"]] == [(-row).tolist() for row in ragged]


@pytest.mark.parametrize(("width", "options", "sizes"), [(1, {"max_rows": 3}, [3] * 6 + [1]), (1 << 23, {}, None)])
def test_the_batch_is_bounded(model, width, options, sizes):
    path = model(f"""(float[n, 2] x) => (int64[n, 1] y) <int64[3] wide = {{{width}, 1, 1}}, int64[2] axes = {{0, 2}},
                                                         int64[1] last = {{1}}, int64 first = {{0}}> {{
        tiled = Expand(x, wide)
        sums = CumSum(tiled, first)
        top = ReduceMax <keepdims = 0> (sums, axes)
        zeros = Sub(top, top)
        whole = Cast <to = 7> (zeros)
        count = Shape <end = 1> (x)
        batch = Add(whole, count)
        y = Unsqueeze(batch, last)
    }}""")
    batches = Predictor(path, **options)({"x": ROWS})["y"].ravel().tolist()
    assert batches == sizes if sizes else max(batches) <= 4


def test_mistakes_are_named(model):
    predictor = Predictor(model("(float[n, 2] x) => (float[1, 1] y) { y = ReduceSum(x) }"))
    with pytest.raises(ferrule.Error, match=r"reads the columns \['x'\]"):
        predictor({"rows": ROWS})
    with pytest.raises(ferrule.Error, match="no item for each of 7 rows"):
        predictor({"x": ROWS})


@pytest.fixture
def two_nodes(monkeypatch, tmp_path):
    # Without this file, Ray asks the clouds' metadata services where it is running, even with its statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(ferrule.__file__).parent.parent), prepend=os.pathsep)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_agent_register_timeout_ms", "300000")  # For a busy machine.
    node = {"num_cpus": 3, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        yield
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_no_row_is_lost_when_a_worker_is_killed(model, tmp_path, two_nodes):
    class Watched(Predictor):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            with (tmp_path / "loads").open("a") as log:
                print(os.getpid(), ray.get_runtime_context().get_node_id(), self.session.threads, file=log)

        def __call__(self, batch):
            if 130 in batch["id"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    path = model("(float[n, 1] x) => (float[n, 1] y) { y = Neg(x) }")
    loaded = ferrule.Model(path)
    path.unlink()
    rows = (
        ray.data.from_items([{"id": k, "x": np.float32([k])} for k in range(200)], override_num_blocks=10)
        .map_batches(
            Watched, fn_constructor_args=[loaded], batch_size=20, num_cpus=2, compute=ray.data.ActorPoolStrategy(size=2)
        )
        .take_all()
    )

    assert sorted((row["id"], row["y"][0]) for row in rows) == [(k, -k) for k in range(200)]
    workers, nodes, threads = zip(*map(str.split, (tmp_path / "loads").read_text().splitlines()), strict=True)
    assert (tmp_path / "killed").exists()
    assert len(workers) == len(set(workers)) <= 3
    assert len(set(nodes)) == 2
    assert set(threads) == {"2"}
