"""Names what a photo shows, with a classifier that takes pixels from -1 to 1, such as MobileNet."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import ferrule

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "photo", "labels"):
    parser.add_argument(name, type=Path)
arguments = parser.parse_args()

session = ferrule.load(arguments.model)
photo = Image.open(arguments.photo).convert("RGB")
image, _ = ferrule.convert_frame(np.asarray(photo), session.inputs[0], mean=127.5, deviation=127.5)
[scores] = session.run(image).values()

labels = arguments.labels.read_text().splitlines()
for index in scores[0].argsort()[::-1][:5]:
    print(labels[index])
