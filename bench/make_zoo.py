#!/usr/bin/env python3
"""Writes the benchmark's full-size models, "the zoo", which are too large to keep in the project.

    make_zoo.py onnx   DIR [NAME...]   needs torch, torchvision, transformers, onnx, onnxruntime
    make_zoo.py tflite DIR [NAME...]   needs tensorflow
    make_zoo.py free   DIR [NAME...]   as for onnx: two models with a free batch and image size, for scaling.py

The architectures are the standard ones, exported by their own frameworks. The weights are seeded
random numbers, with batch-norm statistics fitted so that activations keep a realistic range: good
for speed and for comparing outputs with a peer, meaningless as predictions.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

VISION = ["resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "squeezenet1_1"]
KERAS = {"mobilenet_v1": "MobileNet", "mobilenet_v2": "MobileNetV2", "resnet50": "ResNet50"}
rng = np.random.default_rng(0)


def export(model: Any, example: tuple[Any, ...], path: Path, free: bool = False) -> None:
    import torch

    names = [f"input{i}" for i in range(len(example))]
    axes = {"input0": {0: "batch", 2: "height", 3: "width"}} if free else None
    torch.onnx.export(
        model.eval(), example, str(path), input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False
    )


def vision_model(name: str, path: Path, free: bool = False) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    model = getattr(torchvision.models, name)()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    export(model, (torch.randn(1, 3, 224, 224),), path, free)


def transformer(name: str, path: Path) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    keys: tuple[str, ...]
    example: tuple[Any, ...]
    if name == "minilm_l6":
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        inner, keys = transformers.BertModel(config), ("input_ids", "attention_mask")
        example = (torch.randint(0, 30000, (1, 128)), torch.ones(1, 128, dtype=torch.int64))
    else:
        config = transformers.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
        inner, keys = transformers.ViTModel(config), ("pixel_values",)
        example = (torch.randn(1, 3, 224, 224),)
    inner.set_attn_implementation("eager")

    wrapper = torch.nn.Module()
    wrapper.inner = inner
    wrapper.forward = lambda *inputs: inner(**dict(zip(keys, inputs, strict=True))).last_hidden_state
    export(wrapper, example, path)


def quantize_qdq(name: str, path: Path) -> None:
    from onnxruntime import quantization

    source = path.with_name(f"{name}_f32.onnx")
    if not source.exists():
        vision_model(name, source)
    samples = iter({"input0": rng.standard_normal((1, 3, 224, 224), dtype=np.float32)} for _ in range(4))

    class Reader:
        def get_next(self) -> Any:
            return next(samples, None)

    quantization.quantize_static(
        str(source), str(path), Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def keras_model(name: str, path: Path, int8: bool) -> None:
    import tensorflow as tf

    def images(count: int) -> Any:
        return rng.standard_normal((count, 224, 224, 3), dtype=np.float32)

    tf.keras.utils.set_random_seed(0)
    inputs = tf.keras.Input((224, 224, 3), batch_size=1)
    model = getattr(tf.keras.applications, KERAS[name])(weights=None, input_tensor=inputs, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images(1), training=True)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([images(1)] for _ in range(4))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())


RECIPES: dict[str, dict[str, Callable[[Path], None]]] = {
    "onnx": {
        **{f"{n}_f32": partial(vision_model, n) for n in VISION},
        **{f"{n}_f32": partial(transformer, n) for n in ("minilm_l6", "vit_small")},
        **{f"{n}_qdq": partial(quantize_qdq, n) for n in ("resnet50", "mobilenet_v2")},
    },
    "free": {f"{n}_free": partial(vision_model, n, free=True) for n in ("resnet50", "mobilenet_v2")},
    "tflite": {
        **{f"keras_{n}_f32": partial(keras_model, n, int8=False) for n in KERAS},
        **{f"keras_{n}_int8": partial(keras_model, n, int8=True) for n in KERAS},
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("format", choices=RECIPES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="all of the format's models by default")
    options = parser.parse_args()
    recipes = RECIPES[options.format]
    if unknown := set(options.names) - set(recipes):
        parser.error(f"there is no model called {', '.join(unknown)}; there are {', '.join(recipes)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or recipes:
        path = options.folder / f"{name}.{'tflite' if options.format == 'tflite' else 'onnx'}"
        if not path.exists():
            recipes[name](path)
        print(path, f"{path.stat().st_size / 2**20:.1f} MiB", flush=True)


if __name__ == "__main__":
    main()
