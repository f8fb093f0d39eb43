#!/usr/bin/env python3
"""Makes SmolLM2-135M wider, with 1.1 billion seeded weights, for a race far beyond the caches.

    widen_decoder.py ONNX_FOLDER GGUF_FILE NEW_FOLDER

The inputs are as for race_decoders.py. NEW_FOLDER gets both forms, one as model.gguf. It needs the gguf package.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
from onnx import numpy_helper

# The width, the queries with the keys and values, those alone, the inner width, and the two counts of heads.
WIDER = {576: 1536, 960: 2560, 192: 512, 1536: 6144}
HEADS = {9: 24, 3: 8}
BLOCK = 32
random = np.random.default_rng(0)


def codes(*shape: int) -> Any:
    """Nibbles from 1 to 15, so that the weights' mean is 0."""
    return random.integers(1, 16, shape, np.uint8) | random.integers(1, 16, shape, np.uint8) << 4


def scales(rows: int, depth: int) -> Any:
    return (random.uniform(0.05, 0.1, (rows, depth // BLOCK)) / np.sqrt(depth)).astype(np.float16)


def widen_onnx(source: Path, target: Path) -> None:
    model = onnx.load(source / "model.onnx")
    graph, new = model.graph, {}
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name in ("K", "N", "num_heads", "kv_num_heads"):
                attribute.i = (WIDER | HEADS).get(attribute.i, attribute.i)
        if node.op_type == "MatMulNBits":
            depth, rows = (next(each.i for each in node.attribute if each.name == name) for name in "KN")
            new[node.input[1]] = codes(rows, depth // BLOCK, BLOCK // 2)
            new[node.input[2]] = scales(rows, depth).astype(np.float32)
    for tensor in [*graph.initializer, *(node.attribute[0].t for node in graph.node if node.op_type == "Constant")]:
        value = new.get(tensor.name, numpy_helper.to_array(tensor))
        if value.shape == (576,):
            value = np.ones(WIDER[576], np.float32)
        elif value.shape == (2,) and value[1] == 576 // 2:  # The shape of the tied embedding's bytes.
            value = np.array([value[0], WIDER[576] // 2])
        tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
    del graph.value_info[:]
    for port in [*graph.input, *graph.output]:
        if len(axes := port.type.tensor_type.shape.dim) == 4:
            axes[1].dim_value = HEADS[3]
    onnx.save(model, target / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    config = json.loads((source / "genai_config.json").read_text())
    config["model"]["decoder"] |= {
        "hidden_size": WIDER[576],
        "num_attention_heads": HEADS[9],
        "num_key_value_heads": HEADS[3],
    }
    (target / "genai_config.json").write_text(json.dumps(config))


def widen_gguf(source: Path, target: Path) -> None:
    old, new = gguf.GGUFReader(source), gguf.GGUFWriter(target, "llama")
    for name, field in old.fields.items():
        if name.startswith(("llama.", "tokenizer.")):
            value = field.contents()
            value = (WIDER | HEADS).get(value, value) if name.endswith(("_length", "count", "count_kv")) else value
            new.add_key_value(name, value, field.types[0], field.types[1] if len(field.types) > 1 else None)
    for tensor in old.tensors:
        depth, *rest = (WIDER.get(int(size), int(size)) for size in tensor.shape)
        if not rest:
            new.add_tensor(tensor.name, np.ones(depth, np.float32))
            continue
        parts = [scales(rest[0], depth)[..., None].view(np.uint8), codes(rest[0], depth // BLOCK, BLOCK // 2)]
        blocks = np.concatenate(parts, axis=2).reshape(rest[0], -1)
        new.add_tensor(tensor.name, blocks, raw_dtype=gguf.GGMLQuantizationType.Q4_0)
    new.write_header_to_file()
    new.write_kv_data_to_file()
    new.write_tensors_to_file()
    new.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    folder, file, wider = map(Path, sys.argv[1:])
    wider.mkdir(parents=True)
    widen_onnx(folder, wider)
    widen_gguf(file, wider / "model.gguf")
