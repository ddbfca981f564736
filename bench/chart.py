#!/usr/bin/env python3
"""Draws the phases of `filprove bench` reports beside the peer's time, as SVG on stdout."""

import argparse
import json
import statistics
from html import escape
from pathlib import Path

# A part of a bar: the phases in it and its colour. What they leave of the total is "other".
PARTS = {
    "H sum": (["msm_h"], "#2f6db5"),
    "NTT": (["ntt"], "#e08a1e"),
    "other sums": (["msm_bits", "msm_g1", "msm_g2"], "#3f9b6b"),
    "rows": (["evaluate"], "#9467bd"),
    "other": ([], "#9aa0a6"),
}
LEFT, WIDTH, ROW = 190, 560, 34
Bar = tuple[str, float, dict[str, float]]


def our_bar(argument: str) -> Bar:
    label, path = argument.rsplit("=", 1)
    report = json.loads(Path(path).read_text())
    parts = {
        name: sum(report["phases"].get(phase, 0.0) for phase in phases)
        for name, (phases, _) in PARTS.items()
    }
    return label, report["seconds_per_proof"], parts


def peer_bar(path: Path) -> Bar:
    """The peer has no spans. A partition is one sum and seven NTTs of the size timed alone."""
    lines = [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]
    proofs = [line for line in lines if line.get("step") == "prove"]
    kernel = {line["kernel"]: line["median_ms"] for line in lines if line.get("log_size") == 27}
    each = proofs[0]["partitions"] / 1000
    parts = {"H sum": each * kernel["msm_g1"], "NTT": 7 * each * kernel["ntt_bit_reversed"]}
    return "supraseal-c2, no synthesis", statistics.median(p["seconds"] for p in proofs), parts


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(bars: list[Bar]) -> str:
    scale = WIDTH / max(total for _, total, _ in bars)
    width, height = LEFT + WIDTH + 70, ROW * (len(bars) + 1) + 10
    shapes = [box(0, 0, width, height, "#fff")]
    for row, (label, total, parts) in enumerate(bars):
        x, y = float(LEFT), 10 + ROW * row
        parts["other"] = total - sum(parts.values())
        for name, (_, colour) in PARTS.items():
            shapes.append(box(x, y, scale * parts.get(name, 0), 24, colour))
            x += scale * parts.get(name, 0)
        shapes += [text(LEFT - 8, y + 17, label, "end"), text(x + 6, y + 17, f"{total:.1f} s")]
    for place, (name, (_, colour)) in enumerate(PARTS.items()):
        x, y = LEFT + 110 * place, 16 + ROW * len(bars)
        shapes += [box(x, y, 12, 12, colour), text(x + 17, y + 11, name)]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *shapes, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the output of peer-c2 and peer-kernels")
    parser.add_argument("reports", nargs="+", metavar="LABEL=REPORT.json")
    options = parser.parse_args()
    print(draw([peer_bar(options.peer), *map(our_bar, options.reports)]))


if __name__ == "__main__":
    main()
