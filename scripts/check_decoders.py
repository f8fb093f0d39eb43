#!/usr/bin/env python3
"""Exports tiny decoders with seeded weights, as the real exporters write them, and holds ferrule against ONNX Runtime.

    check_decoders.py FOLDER [NAME...]

It needs torch, transformers, onnx-ir and onnxruntime-genai, so it is outside CI. Exports are kept in FOLDER.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}

import numpy as np
import onnxruntime
import torch
import transformers

import ferrule

VOCABULARY, LAYERS, SHARED_HEADS, DEPTH, WINDOW = 512, 2, 2, 32, 8
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": SHARED_HEADS,
    "head_dim": DEPTH,
    "max_position_embeddings": 256,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
WINDOWS = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
FAMILIES: dict[str, dict[str, Any]] = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3": {},
    "gemma2": WINDOWS,
    "phi3": {"original_max_position_embeddings": 256},
    "gpt_oss": WINDOWS | {"num_local_experts": 4, "num_experts_per_tok": 2},
}
# Rounding activations to int8 turns a difference in the last bit into one of a whole step.
TOLERANCES = {"fp32": 1e-4, "traced": 1e-4, "int4": 5e-2}


def make_model(family: str) -> Any:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **FAMILIES[family])
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def export(family: str, precision: str, folder: Path) -> None:
    if precision == "traced":
        return trace(family, folder)
    make_model(family).save_pretrained(folder / "checkpoint")
    words = {"type": "WordLevel", "vocab": {f"w{k}": k for k in range(VOCABULARY)}, "unk_token": "w0"}
    (folder / "checkpoint/tokenizer.json").write_text(
        json.dumps({"version": "1.0", "model": words, "added_tokens": []})
    )
    (folder / "checkpoint/tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    paths = ["-i", folder / "checkpoint", "-o", folder, "-c", folder / "cache"]
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *paths, "-p", precision, "-e", "cpu"]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if not (folder / "model.onnx").exists():
        raise RuntimeError(f"the builder failed: {result.stderr[-300:]}")


def trace(family: str, folder: Path) -> None:
    """With the inputs and outputs that Optimum gives a decoder with its past."""
    model = make_model(family)

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    wrapper = torch.nn.Module()
    wrapper.model, wrapper.forward = model, forward
    parts = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    axes = {"input_ids": {1: "new"}, "attention_mask": {1: "total"}, "position_ids": {1: "new"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    example = (torch.ones(1, 3).long(), torch.ones(1, 7).long(), torch.arange(4, 7)[None])
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        wrapper,
        (*example, *(torch.zeros(1, SHARED_HEADS, 4, DEPTH) for _ in parts)),
        folder / "model.onnx",
        input_names=list(axes),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={name: {0: "batch", **own} for name, own in axes.items()},
        dynamo=False,
    )


def largest_error(folder: Path) -> float:
    """As a share of the largest logit, over a prompt, single tokens and a second turn."""
    tokens = np.random.default_rng(0).integers(0, VOCABULARY, 60)
    peer = onnxruntime.InferenceSession(folder / "model.onnx")
    known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "position_ids": np.arange(len(tokens))}

    def empty(port: Any) -> Any:
        rows = WINDOW if "sliding" in str(port.shape[2]) else 0
        return np.zeros((1, SHARED_HEADS, rows, DEPTH), np.float32)

    inputs = {port.name: known[port.name][None] if port.name in known else empty(port) for port in peer.get_inputs()}
    want = peer.run(["logits"], inputs)[0][0]
    errors = [abs(ferrule.load(folder / "model.onnx").run(inputs)["logits"][0] - want).max()]
    model = ferrule.LanguageModel(folder, cache="float32")
    for end in (20, 21, 22, 25, 59, 60):
        errors.append(abs(model.feed(tokens[len(model.tokens) : end]) - want[end - 1]).max())
    return float(max(errors) / abs(want).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(FAMILIES))
    options = parser.parse_args()
    failures = 0
    for family in options.names:
        for form, tolerance in TOLERANCES.items():
            # For gpt-oss, the builder makes 4 bits only from a checkpoint that has them already.
            if (form == "traced" and family not in ("llama", "qwen3")) or (family, form) == ("gpt_oss", "int4"):
                continue
            folder = options.folder / f"{family}_{form}"
            try:
                if not (folder / "model.onnx").exists():
                    export(family, form, folder)
                error = largest_error(folder)
                print(f"{folder.name:20} {error:.1e}", "" if error <= tolerance else "WRONG")
                failures += not error <= tolerance
            except Exception as failure:
                print(f"{folder.name:20} {failure}")
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
