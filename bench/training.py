#!/usr/bin/env python3
"""Holds training against PyTorch. It needs torch, torchvision, transformers, onnx and the ferrule package.

    training.py gradients           whole-model gradients of ResNet-18 and MiniLM, in relative norm
    training.py step [--threads N]  the time and the peak memory of a step of ResNet-18 at batch 8

The weights are seeded random numbers. PyTorch differentiates in float64 for the first comparison. For the second, both
sides train the same network, whose batch norms are folded into the convolutions as in any exported model, each in a
process of its own. PyTorch is measured in both of its memory formats.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BATCH = 8
RATE, MOMENTUM = 1e-3, 0.9
TOLERANCE = 1e-3
ENGINES = ["ferrule", "torch", "torch-channels-last"]


def images(count: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    random = np.random.default_rng(0)
    return random.standard_normal((count, 3, 224, 224), np.float32), random.integers(0, 1000, count)


def shaken(model: Any) -> Any:
    """The exporter would merge the parameters that start out equal."""
    for parameter in model.parameters():
        parameter.data += 0.02 * parameter.new_empty(parameter.shape).normal_() * (parameter.ndim == 1)
    return model.eval()


def resnet18() -> Any:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.resnet18(norm_layer=lambda channels: torch.nn.BatchNorm2d(channels, momentum=1))
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return shaken(model)


def minilm() -> Any:
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    wrapper = torch.nn.Module()
    wrapper.bert = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)
    wrapper.bert.set_attn_implementation("eager")
    wrapper.forward = lambda ids, mask: wrapper.bert(input_ids=ids, attention_mask=mask).last_hidden_state
    return shaken(wrapper)


def export(model: Any, inputs: list[NDArray[Any]], path: Path) -> None:
    """With a free batch, and with the parameters as PyTorch names and stores them."""
    import torch

    names = [f"input{k}" for k in range(len(inputs))]
    example = tuple(map(torch.from_numpy, inputs))
    free = {name: {0: "batch"} for name in names}
    ports = {"input_names": names, "output_names": ["output"], "dynamic_axes": free}
    torch.onnx.export(model, example, path, **ports, do_constant_folding=False, dynamo=False)


def compare(name: str, model: Any, inputs: list[NDArray[Any]], targets: NDArray[Any], folder: Path) -> bool:
    import torch

    import ferrule

    classifies = targets.dtype == np.int64
    export(model, inputs, folder / "model.onnx")
    trainer = ferrule.Trainer(
        ferrule.Model(folder / "model.onnx"), loss="cross_entropy" if classifies else "squared_error"
    )
    trainer.step(inputs, targets)
    ours = trainer.gradients()

    def wide(array: NDArray[Any]) -> Any:
        return torch.from_numpy(array.astype(np.float64) if array.dtype == np.float32 else array)

    loss = torch.nn.functional.cross_entropy if classifies else torch.nn.functional.mse_loss
    loss(model.double()(*map(wide, inputs)), wide(targets)).backward()
    theirs = {key: parameter.grad.numpy() for key, parameter in model.named_parameters()}
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    errors = np.array([np.linalg.norm(ours[key] - theirs[key]) for key in theirs])
    norms = np.array([np.linalg.norm(gradient) for gradient in theirs.values()])
    whole = float(np.linalg.norm(errors) / np.linalg.norm(norms))
    # A softmax ignores the bias of its keys, so those gradients are zero but for rounding.
    worst = (errors / norms)[norms > 1e-9 * norms.max()].max()
    print(f"{name}: {len(theirs)} weights, relative error {whole:.1e} in all, and {worst:.1e} in the worst weight")
    return whole <= TOLERANCE


def compare_gradients(folder: Path) -> bool:
    pixels, labels = images(2)
    random = np.random.default_rng(0)
    tokens = [random.integers(1, 30000, (2, 32)), (np.arange(32) < [[32], [20]]).astype(np.int64)]
    wanted = random.standard_normal((2, 32, 384), np.float32)
    return compare("ResNet-18", resnet18(), [pixels], labels, folder) & compare(
        "MiniLM", minilm(), tokens, wanted, folder
    )


def write_folded_resnet(folder: Path) -> None:
    import torch
    import torch.fx.experimental.optimization

    model = torch.fx.experimental.optimization.fuse(resnet18())
    export(model, [images(BATCH)[0]], folder / "model.onnx")
    torch.save(model, folder / "model.pt")


def ferrule_step(folder: Path, threads: int) -> Callable[[], float]:
    import ferrule

    model = ferrule.Model(folder / "model.onnx")
    trainer = ferrule.Trainer(model, optimizer="sgd", learning_rate=RATE, momentum=MOMENTUM, threads=threads)
    pixels, labels = images(BATCH)
    return lambda: trainer.step(pixels, labels)


def torch_step(folder: Path, threads: int, channels_last: bool) -> Callable[[], float]:
    import torch

    torch.set_num_threads(threads)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = torch.load(folder / "model.pt", weights_only=False).to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM)
    pixels, labels = map(torch.from_numpy, images(BATCH))
    pixels = pixels.contiguous(memory_format=layout)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(pixels), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def memory_mib(field: str) -> float:
    [line] = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def measure(engine: str, folder: Path, threads: int, steps: int) -> dict[str, float]:
    # PyTorch's optimisers import its compiler on first use, which is no part of a model's memory.
    __import__("ferrule" if engine == "ferrule" else "torch._dynamo")
    before = memory_mib("VmRSS")
    step = ferrule_step(folder, threads) if engine == "ferrule" else torch_step(folder, threads, engine != "torch")
    step()
    seconds, loss = [], 0.0
    for _ in range(steps):
        start = time.perf_counter()
        loss = step()
        seconds.append(time.perf_counter() - start)
    peak = memory_mib("VmHWM")
    return {"ms": 1000 * statistics.median(seconds), "peak": peak, "growth": peak - before, "loss": loss}


def compare_steps(folder: Path, threads: int, steps: int) -> bool:
    if not (folder / "model.pt").exists():
        write_folded_resnet(folder)
    print(f"{'engine':20} {'step, ms':>9} {'peak, MiB':>10} {'over import':>12} {'last loss':>10}")
    results = []
    for engine in ENGINES:
        flags = [f"--engine={engine}", f"--folder={folder}", f"--threads={threads}", f"--steps={steps}"]
        results.append(json.loads(subprocess.check_output([sys.executable, __file__, "step", *flags])))
        print("{:20} {ms:9.0f} {peak:10.0f} {growth:12.0f} {loss:10.4f}".format(engine, **results[-1]), flush=True)
    return all(results[0][key] <= other[key] for other in results[1:] for key in ("ms", "peak"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("comparison", choices=["gradients", "step"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=5, help="how many are timed")
    parser.add_argument("--folder", type=Path, help="keeps the network of `step` for later runs")
    parser.add_argument("--engine", choices=ENGINES, help="measures only this one, on the network in --folder")
    arguments = parser.parse_args()
    if arguments.engine:
        return print(json.dumps(measure(arguments.engine, arguments.folder, arguments.threads, arguments.steps)))
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.comparison == "gradients":
            passed = compare_gradients(Path(scratch))
        else:
            passed = compare_steps(arguments.folder or Path(scratch), arguments.threads, arguments.steps)
    sys.exit(0 if passed else "ferrule is behind")


if __name__ == "__main__":
    main()
