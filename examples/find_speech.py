"""Streams a 16-bit mono WAV file of 16 kHz through Silero VAD, and prints when someone speaks."""

import argparse
import itertools
import wave

import numpy as np

import ferrule

RATE, CHUNK, CONTEXT = 16000, 512, 64

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "sound"):
    parser.add_argument(name)
arguments = parser.parse_args()

# The session feeds each run's output `stateN` to the next run's input `state`.
session = ferrule.load(arguments.model, states={"stateN": "state"}, threads=1)
window = np.zeros((1, CONTEXT + CHUNK), np.float32)
speaking = []
with wave.open(arguments.sound) as sound:
    if (sound.getsampwidth(), sound.getnchannels(), sound.getframerate()) != (2, 1, RATE):
        parser.error("the sound must be 16-bit mono at 16 kHz")
    while len(chunk := np.frombuffer(sound.readframes(CHUNK), np.int16)) == CHUNK:
        window[0] = np.concatenate([window[0, -CONTEXT:], chunk / 32768])
        speaking.append(session.run({"input": window, "sr": RATE})["output"].item() > 0.5)

for is_speech, group in itertools.groupby(range(len(speaking)), speaking.__getitem__):
    if is_speech:
        chunks = list(group)
        print(f"{chunks[0] * CHUNK / RATE:.2f} s to {(chunks[-1] + 1) * CHUNK / RATE:.2f} s")
