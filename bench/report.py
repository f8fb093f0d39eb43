#!/usr/bin/env python3
"""Prints a Markdown table for each file that `race.py --json` saved, and draws one bar chart of them all.

report.py one_thread.json two_threads.json --svg docs/performance.svg
"""

import argparse
import math
from html import escape
from pathlib import Path

from results import FIGURES, Results, threads_label

TITLES = {"onnxruntime": "ONNX Runtime", "litert": "LiteRT", "openvino": "OpenVINO"}
COLOURS = ("#1f6fb2", "#e08a1e", "#3a9a5c", "#8a5fb0")
# The chart's measures, in pixels.
WIDTH, NAMES_WIDTH, MARGIN, HEADER, BAR, GAP = 820, 250, 50, 70, 10, 7


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def marked(model: str, race: Results) -> str:
    return f"{model} †" if model in race.apart else model


def table(race: Results, figure: str) -> str:
    engines = list(dict.fromkeys(engine for row in race.models.values() for engine in row))
    rows = [["Model", *(TITLES.get(engine, engine) for engine in engines), "Ratio"], ["---"]]
    rows[1] += ["---:"] * (len(engines) + 1)
    for model, row in race.models.items():
        best = min(figures[figure] for figures in row.values())
        cells = {e: f"**{number(best)}**" if row[e][figure] == best else number(row[e][figure]) for e in row}
        ratio = f"{race.ratio(model, figure):.2f}"
        rows.append([marked(model, race), *(cells.get(engine, "-") for engine in engines), ratio])
    footnote = ["", "† Set apart from the mean."] if race.apart else []
    return "\n".join([race.summary(figure), "", *(f"| {' | '.join(row)} |" for row in rows), *footnote])


def ratio_table(races: list[Results], figure: str) -> str:
    """Races of the same models, side by side."""
    headings = [
        f"{'AVX-512' if 'avx512' in race.cpu else 'AVX2' if 'avx2' in race.cpu else race.cpu}, " for race in races
    ]
    rows = [["Model", *(heading + threads_label(race.threads) for heading, race in zip(headings, races, strict=True))]]
    rows.append(["---", *["---:"] * len(races)])
    for model in races[0].models:
        rows.append([marked(model, races[0]), *(f"{race.ratio(model, figure):.2f}" for race in races)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12, colour: str = "#222") -> str:
    style = f'text-anchor="{anchor}" font-size="{size}" fill="{colour}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}" fill="{colour}"/>'


def chart(races: list[Results], figure: str) -> str:
    """A bar for each model and thread count. It starts at 1x on a log scale, so a loss and a like gain look alike."""
    rows: dict[str, dict[int, float]] = {}
    for race in races:
        for model in race.models:
            rows.setdefault(marked(model, race), {})[race.threads] = race.ratio(model, figure)
    series = sorted({race.threads for race in races})
    octaves = [math.log2(ratio) for row in rows.values() for ratio in row.values() if ratio > 0]
    low, high = math.floor(min([-1, *octaves])), math.ceil(max([1, *octaves]))
    left, pitch = NAMES_WIDTH + MARGIN, len(series) * BAR + GAP
    height = HEADER + len(rows) * pitch + GAP

    def position(ratio: float) -> float:
        return left + (math.log2(ratio or 1) - low) / (high - low) * (WIDTH - MARGIN - left)

    title = f"The best peer's figure over ferrule's: {FIGURES[figure]}. Right of 1x, ferrule wins."
    shapes = [box(0, 0, WIDTH, height, "white"), text(WIDTH / 2, 22, title, "middle", 14)]
    for tick in (2.0**octave for octave in range(low, high + 1)):
        shapes.append(box(position(tick) - 0.5, HEADER - GAP, 1, height - HEADER, "#222" if tick == 1 else "#ddd"))
        shapes.append(text(position(tick), HEADER - 2 * GAP, f"{tick:g}x", "middle"))
    for k, threads in enumerate(series):
        colour = COLOURS[k % len(COLOURS)]
        shapes.append(text(GAP + 70 * k, HEADER - 2 * GAP, threads_label(threads), colour=colour))
        for line, row in enumerate(rows.values()):
            if threads in row:
                ratio, top = row[threads], HEADER + line * pitch + k * BAR
                start, end = sorted((position(1), position(ratio)))
                shapes.append(box(start, top, end - start, BAR - 1, colour))
                x, anchor = (end + 3, "start") if ratio >= 1 else (start - 3, "end")
                shapes.append(text(x, top + BAR - 2, f"{ratio:.2f}" if ratio else "failed", anchor, BAR - 1))
    for line, name in enumerate(rows):
        shapes.append(text(NAMES_WIDTH, HEADER + (line + 0.5) * pitch, name, "end"))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif">'
    return "\n".join([opening, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--figure", choices=FIGURES, default="ms")
    parser.add_argument("--svg", type=Path, help="where to write the chart")
    parser.add_argument("--ratios", action="store_true", help="print one table, of the ratios alone")
    options = parser.parse_args()
    races = [Results.load(file) for file in options.files]
    tables = [ratio_table(races, options.figure)] if options.ratios else [table(race, options.figure) for race in races]
    print("\n\n".join(tables))
    if options.svg:
        options.svg.write_text(chart(races, options.figure), encoding="utf-8")


if __name__ == "__main__":
    main()
