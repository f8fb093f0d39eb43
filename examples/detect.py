"""Draws what a detector finds on a photo. The model takes pixels from -1 to 1."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import ferrule

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "photo", "labels", "result"):
    parser.add_argument(name, type=Path)
arguments = parser.parse_args()

session = ferrule.load(arguments.model)
photo = Image.open(arguments.photo).convert("RGB")
found = ferrule.detect(session, np.asarray(photo), mean=127.5, deviation=127.5)

labels = arguments.labels.read_text().splitlines()
canvas = ImageDraw.Draw(photo)
for box, class_index, score in found:
    caption = f"{labels[class_index]} {score:.2f}"
    canvas.rectangle(box, outline="yellow", width=3)
    canvas.text((box[0] + 6, box[1] + 4), caption, fill="yellow", font_size=20)
    print(caption)
photo.save(arguments.result)
