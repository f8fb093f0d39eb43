"""Draws what an SSD detector finds on a photo. The model ends with TFLite's detection post-process."""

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
image, _ = ferrule.convert_frame(np.asarray(photo), session.inputs[0], mean=127.5, deviation=127.5)
boxes, classes, scores, _count = (output[0] for output in session.run(image).values())

labels = arguments.labels.read_text().splitlines()
canvas = ImageDraw.Draw(photo)
for box, label, score in zip(boxes, classes, scores, strict=True):
    if score < 0.5:
        continue
    top, left, bottom, right = box * [photo.height, photo.width, photo.height, photo.width]
    caption = f"{labels[int(label)]} {score:.2f}"
    canvas.rectangle((left, top, right, bottom), outline="yellow", width=3)
    canvas.text((left + 6, top + 4), caption, fill="yellow", font_size=20)
    print(caption)
photo.save(arguments.result)
