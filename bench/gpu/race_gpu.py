#!/usr/bin/env python3
"""Races the opencl back end against CLBlast on products, and against PyTorch with cuDNN on whole models.

It prints Markdown. It needs onnx and pyopencl; a peer that is not installed gets no figures. ferrule tunes first.
"""

import argparse
import importlib.util
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import clblast
import numpy as np
import pyopencl as cl
from products import check, operands, write_product

import ferrule

# Rows, depth and columns: two squares, a vision transformer's layer, a pointwise convolution, and a decoder's step.
PRODUCTS = [(1024, 1024, 1024), (4096, 4096, 4096), (197, 384, 1536), (3136, 64, 256), (1, 4096, 4096)]
MODELS = ["resnet50", "mobilenet_v2", "vit_b_32"]


def median_seconds(measure: Callable[[], float], seconds: float) -> float:
    measure()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        times.append(measure())
    return statistics.median(times)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def tuned_session(path: Path, options: argparse.Namespace) -> ferrule.Session:
    settings = {"device": options.device, "min_work": 0}
    if options.tune:
        flags = [word for pair in settings.items() for word in ("--backend-option", "opencl.{}={}".format(*pair))]
        subprocess.run([options.ferrule, "tune", path, *flags], check=True, stdout=subprocess.DEVNULL)
    return ferrule.load(path, backends=["opencl", "cpu", "reference"], backend_options={"opencl": settings})


def find_device(options: argparse.Namespace) -> Any:
    """The one that ferrule lists under that number."""
    listing = subprocess.run([options.ferrule, "devices"], capture_output=True, text=True, check=True).stdout
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    return next(device for device in devices if f" {options.device}: {device.name.strip()} (" in listing)


def print_row(name: str, own: float, peer: float | None, note: str) -> None:
    figures = f"{peer * 1e3:.3f} | {peer / own:.2f}" if peer else " | "
    print(f"| {name} | {own * 1e3:.3f} | {figures} | {note} |", flush=True)


def race_product(sizes: tuple[int, int, int], device: Any, folder: Path, options: argparse.Namespace) -> None:
    """Both times are the device's alone: CLBlast's is of many calls in a row, which hides the wait for each."""
    a, b = operands(*sizes)
    session = tuned_session(write_product(folder / "product.onnx", a, b), options)
    check("ferrule", session.run([a])["c"], a @ b)
    own = median_seconds(lambda: session.profile([a])[1].seconds, options.seconds)
    peer = None
    if clblast.is_installed():
        gemm = clblast.Gemm(device, a, b)
        calls = max(1, min(100, int(0.05 / own)))
        peer = median_seconds(lambda: timed(lambda: gemm.run(calls)) / calls, options.seconds)
        check("CLBlast", gemm.result(), a @ b)
    print_row(" x ".join(map(str, sizes)), own, peer, session.profile([a])[1].name.rpartition("(")[2].rstrip(")"))


def race_model(name: str, folder: Path, options: argparse.Namespace) -> None:
    """Both times include copying the picture to the device and the scores back."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = getattr(torchvision.models, name)()
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
            if isinstance(module, torch.nn.Linear):
                module.reset_parameters()  # The transformer's last layer starts as zeros.
        model.train()(torch.randn(4, 3, 224, 224))
    picture = torch.randn(1, 3, 224, 224)
    path = folder / f"{name}.onnx"
    torch.onnx.export(model.eval(), (picture,), str(path), opset_version=17, dynamo=False)
    session = tuned_session(path, options)
    with torch.inference_mode():
        expected = model(picture).numpy()
        (scores,) = session.run([picture.numpy()]).values()
        check("ferrule", np.asarray(scores), expected, 1e-3)
        own = median_seconds(lambda: timed(lambda: session.run([picture.numpy()])), options.seconds)
        peer = None
        if torch.cuda.is_available():
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.allow_tf32 = False
            model.cuda()
            check("PyTorch", model(picture.cuda()).cpu().numpy(), expected, 1e-3)
            peer = median_seconds(lambda: timed(lambda: model(picture.cuda()).cpu()), options.seconds)
    print_row(name, own, peer, torch.cuda.get_device_name() if peer else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferrule", default="ferrule", help="the command")
    parser.add_argument("--device", type=int, default=0, help="its number in `ferrule devices`")
    parser.add_argument("--seconds", type=float, default=1, help="for each figure")
    parser.add_argument("--no-tune", dest="tune", action="store_false", help="race the default kernels")
    options = parser.parse_args()
    device = find_device(options)
    is_gpu = bool(device.type & cl.device_type.GPU)
    print(f"{device.name}, driver {device.driver_version}" + ("" if is_gpu else ". This is no GPU."))
    with tempfile.TemporaryDirectory() as folder:
        print("\n| Product, float32 | ferrule, ms | CLBlast, ms | Ratio | Kernel |\n|---|---|---|---|---|")
        for sizes in PRODUCTS:
            if is_gpu or np.prod(sizes) <= 2**30:
                race_product(sizes, device, Path(folder), options)
        if importlib.util.find_spec("torchvision") is None:
            return print("\nThe whole models need torch and torchvision.")
        print(
            "\n| Model, float32, batch 1 | ferrule, ms | cuDNN, ms | Ratio | PyTorch's device |\n|---|---|---|---|---|"
        )
        for name in MODELS:
            race_model(name, Path(folder), options)
    return None


if __name__ == "__main__":
    main()
