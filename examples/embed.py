"""Ranks sentences by how near they are in meaning to a query, with an encoder such as all-MiniLM-L6-v2.

It needs version 1 of the tokenizers package.
"""

import argparse

import numpy as np
import numpy.typing as npt
from tokenizers import Tokenizer

import ferrule

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "tokenizer", "query"):
    parser.add_argument(name)
parser.add_argument("sentences", nargs="+")
arguments = parser.parse_args()

session = ferrule.load(arguments.model)
settings = Tokenizer.from_file(arguments.tokenizer)
settings.padding = None  # Each sentence runs at its own length.
tokenizer = settings.compile()


def embed(sentence: str) -> npt.NDArray[np.float32]:
    tokens = tokenizer.encode(sentence)
    inputs = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
    states = session.run({port.name: [inputs[port.name]] for port in session.inputs})["last_hidden_state"]
    mean: npt.NDArray[np.float32] = states[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


query = embed(arguments.query)
for nearness, sentence in sorted(((embed(text) @ query, text) for text in arguments.sentences), reverse=True):
    print(f"{nearness:.2f} {sentence}")
