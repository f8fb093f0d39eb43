#!/usr/bin/env python3
"""Exports Hugging Face models that have no ONNX file on offer, for check_hub_models.py.

    export_hub_models.py FOLDER [NAME ...]

Needs torch, transformers and timm.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

Axes = dict[int, str]


def load(kind: Any, repository: str, folder: Path, **options: Any) -> Any:
    return kind.from_pretrained(repository, cache_dir=folder / "cache", attn_implementation="eager", **options).eval()


def export(
    path: Path,
    model: Any,
    forward: Callable[..., Any],
    inputs: dict[str, tuple[Any, Axes]],
    outputs: Sequence[str],
) -> None:
    """Traces `forward`, which calls `model`. Each input has an example, and the names of its free axes."""
    wrapper = torch.nn.Module()
    wrapper.model = model
    wrapper.forward = forward
    torch.onnx.export(
        wrapper.eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )


def distilgpt2(folder: Path) -> None:
    model = load(transformers.GPT2LMHeadModel, "distilbert/distilgpt2", folder)
    config = model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def forward(ids: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        hidden = torch.arange(past[0].shape[2] + ids.shape[1]) > positions[:, None, :, None]
        mask = torch.where(hidden, torch.finfo(torch.float32).min, 0.0)
        logits = model(ids, position_ids=positions, attention_mask=mask, past_key_values=cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    tokens = {0: "batch", 1: "tokens"}
    past = (2, config.n_head, 5, config.n_embd // config.n_head)
    inputs = {
        "input_ids": (torch.ones(2, 3, dtype=torch.int64), tokens),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), tokens),
        **{f"past.{part}": (torch.zeros(past), {0: "batch", 2: "past"}) for part in parts},
    }
    export(folder / "distilgpt2.onnx", model, forward, inputs, ["logits", *(f"present.{part}" for part in parts)])


def whisper_tiny(folder: Path) -> None:
    model = load(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny", folder)
    encoder, decoder = model.model.encoder, model.model.decoder
    audio = {"input_features": (torch.zeros(1, 80, 3000), {0: "batch"})}
    export(folder / "whisper_encoder.onnx", encoder, lambda x: encoder(x).last_hidden_state, audio, ["encoded"])

    def forward(ids: Any, encoded: Any) -> Any:
        positions = torch.arange(ids.shape[1])
        mask = torch.where(positions > positions[:, None], torch.finfo(torch.float32).min, 0.0)[None, None]
        decoded = decoder(ids, attention_mask=mask, encoder_hidden_states=encoded, use_cache=False)
        return model.proj_out(decoded.last_hidden_state)

    inputs = {
        "input_ids": (torch.ones(2, 3, dtype=torch.int64), {0: "batch", 1: "tokens"}),
        "encoded": (torch.zeros(2, 10, model.config.d_model), {0: "batch", 1: "frames"}),
    }
    export(folder / "whisper_decoder.onnx", model, forward, inputs, ["logits"])


def detr(folder: Path) -> None:
    model = load(transformers.DetrForObjectDetection, "facebook/detr-resnet-50", folder)

    def forward(pixels: Any) -> Any:
        found = model(pixels)
        return found.logits, found.pred_boxes

    image = {"pixel_values": (torch.zeros(1, 3, 96, 128), {0: "batch", 2: "height", 3: "width"})}
    export(folder / "detr.onnx", model, forward, image, ["logits", "boxes"])


def main() -> None:
    exports = {function.__name__: function for function in (distilgpt2, whisper_tiny, detr)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(exports)}; all by default")
    options = parser.parse_args()
    if unknown := set(options.names) - set(exports):
        parser.error(f"there is no model called {', '.join(unknown)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for name in options.names or exports:
            exports[name](options.folder)


if __name__ == "__main__":
    main()
