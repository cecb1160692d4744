"""Estimates the speed-up from more threads than this machine has, from counted work.

    python benches/speedup.py [NAME...]

A solve counts its work, and its span: the work on the longest path through the blocks of each pass,
plus the serial stages between passes. With P threads it takes about (work - span) / P + span
(Brent's bound), so no number of threads gains more than work / span. The set-up and the limits of
the memory's bandwidth are not counted.
"""

import sys

from problems import grid, patches, potts, waves, window

import hypermrf

THREADS = (2, 16, 64)
TOLERANCE = 1e-4
LINEAR = window(hypermrf.TruncatedFilter([1, -1], cap=60, scale=15))
MODELS = {
    "Potts, 300x300, 8 labels": grid((300, 300), 8, potts()),
    "Potts, 1000x1000, 8 labels": grid((1000, 1000), 8, potts()),
    "Potts, 2000x2000, 8 labels": grid((2000, 2000), 8, potts()),
    "3x3 patches, 500x500, 4 labels": grid((500, 500), 4, patches((3, 3))),
    "truncated linear, 400x400, 64 labels": grid((400, 400), 64, LINEAR, unary=waves),
    "Potts, 64^3, 4 labels": grid((64,) * 3, 4, potts()),
    "Potts, 138^3, 4 labels": grid((138,) * 3, 4, potts()),
    "Potts, 256^3, 4 labels": grid((256,) * 3, 4, potts()),
}


def main(parts: list[str]) -> None:
    print(f"| Model | Work | {' | '.join(f'{count} threads' for count in THREADS)} | Limit |")
    print("|---" * (len(THREADS) + 3) + "|")
    for name, generate in MODELS.items():
        if any(part in name for part in parts or [""]):
            entries = generate(1).build().solve(tolerance=TOLERANCE).report.values()
            work, span = sum(each.work for each in entries), sum(each.span for each in entries)
            gains = [work / ((work - span) / count + span) for count in THREADS] + [work / span]
            print(f"| {name} | {work:.1e} | {' | '.join(f'{gain:.1f}x' for gain in gains)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
