"""Shows which pixels of a photo decide its best class, with a classifier that takes pixels from -1 to 1."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import ferrule

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "photo", "output"):
    parser.add_argument(name, type=Path)
arguments = parser.parse_args()

model = ferrule.Model(arguments.model)
photo = Image.open(arguments.photo).convert("RGB")
image, _ = ferrule.convert_frame(np.asarray(photo), model.inputs[0], mean=127.5, deviation=127.5)
[scores] = ferrule.Session(model).run(image).values()

# The gradient's second input weighs the scores: 1 for the best class, and 0 for the rest.
choice = np.zeros(scores.shape, np.float32)
choice.flat[scores.argmax()] = 1
slopes = ferrule.gradient(model, model.outputs[0].name, model.inputs[0].name)
slope = ferrule.Session(slopes).run([image, choice])[slopes.outputs[1].name]

strength = np.abs(slope[0]).max(axis=slope[0].shape.index(3))
shade = np.minimum(strength / np.percentile(strength, 99), 1) * 255
Image.fromarray(shade.astype(np.uint8)).resize(photo.size).save(arguments.output)
