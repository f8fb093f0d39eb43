#!/usr/bin/env python3
"""Holds training against PyTorch. It needs torch, torchvision, transformers, onnx and the ferrule package.

    training.py gradients           whole-model gradients of ResNet-18 and MiniLM, in relative norm
    training.py step [--threads N]  the time and the peak memory of a step of ResNet-18 at batch 8

The weights are seeded random numbers. Gradients are held against PyTorch's in float64, and so are PyTorch's own in
float32: one ReLU whose argument is rounded across zero moves a gradient by a thousandth, so the median batch decides.

For the step, both sides train the same network, whose batch norms are folded into the convolutions as in any exported
model, each in a process of its own. PyTorch is measured in both of its memory formats.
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

Batch = tuple[list[NDArray[Any]], NDArray[Any]]
Gradients = dict[str, NDArray[Any]]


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


def torch_gradients(model: Any, batch: Batch, wide: bool) -> Gradients:
    import torch

    def tensor(array: NDArray[Any]) -> Any:
        return torch.from_numpy(array.astype(np.float64) if wide and array.dtype == np.float32 else array)

    inputs, targets = batch
    loss = torch.nn.functional.cross_entropy if targets.dtype == np.int64 else torch.nn.functional.mse_loss
    model.zero_grad()
    loss(model.to(torch.float64 if wide else torch.float32)(*map(tensor, inputs)), tensor(targets)).backward()
    return {key: parameter.grad.numpy().copy() for key, parameter in model.named_parameters()}


def relative_error(actual: Gradients, exact: Gradients) -> float:
    assert actual.keys() == exact.keys(), actual.keys() ^ exact.keys()
    errors = [np.linalg.norm(actual[key] - exact[key]) for key in exact]
    return float(np.linalg.norm(errors) / np.linalg.norm([np.linalg.norm(gradient) for gradient in exact.values()]))


def compare(name: str, model: Any, batches: list[Batch], folder: Path) -> bool:
    import ferrule

    export(model, batches[0][0], folder / "model.onnx")
    loss: Any = "cross_entropy" if batches[0][1].dtype == np.int64 else "squared_error"
    trainer = ferrule.Trainer(ferrule.Model(folder / "model.onnx"), loss=loss, optimizer="sgd", learning_rate=0)
    errors: dict[str, list[float]] = {"ferrule": [], "torch": []}
    for batch in batches:
        exact = torch_gradients(model, batch, wide=True)
        trainer.step(*batch)
        errors["ferrule"].append(relative_error(trainer.gradients(), exact))
        errors["torch"].append(relative_error(torch_gradients(model, batch, wide=False), exact))
    for engine, own in errors.items():
        print(f"{name:10} {engine:8} median {statistics.median(own):.1e} of", *(f"{error:.1e}" for error in own))
    return statistics.median(errors["ferrule"]) <= TOLERANCE


def compare_gradients(folder: Path) -> bool:
    pixels, labels = images(9)
    photos: list[Batch] = [([pixels[k : k + 1]], labels[k : k + 1]) for k in range(len(labels))]
    random = np.random.default_rng(0)
    mask = (np.arange(32) < [[32], [20]]).astype(np.int64)
    texts: list[Batch] = [
        ([random.integers(1, 30000, (2, 32)), mask], random.standard_normal((2, 32, 384), np.float32)) for _ in range(3)
    ]
    return compare("ResNet-18", resnet18(), photos, folder) & compare("MiniLM", minilm(), texts, folder)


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
