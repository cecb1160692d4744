"""The rows of docs/migrating.md, run as they are printed, against the tools that they replace."""

import itertools
import re
from pathlib import Path

import gco
import maxflow
import numpy as np
import pytest
from maxflow import fastmin

import hypermrf

PAGE = Path(__file__).parents[2] / "docs" / "migrating.md"


def rows(start):
    """The first piece of code in each cell, for the rows that start so."""
    found = re.findall(r"^\| `(.*?)`.*? \| `(.*?)`", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    chosen = [row for row in found if row[0].startswith(start)]
    assert chosen
    return chosen


def run(code, names):
    public = {name: getattr(hypermrf, name) for name in hypermrf.__all__}
    return eval(code, {"np": np, **public, **names})


@pytest.mark.parametrize(("theirs", "ours"), rows("cut_"))
def test_gco(theirs, ours):
    # On two labels expansion is exact, so both must find the one optimum.
    rng = np.random.default_rng(0)
    shape = (42,) if "general" in theirs else (6, 7)
    edges = np.argwhere(np.triu(rng.random((42, 42)) < 0.1, 1))
    arrays = {
        "unary": 9 * rng.random((*shape, 2)),
        "table": 1 - np.eye(2),
        "cost_v": 3 * rng.random((5, 7)),
        "cost_h": 3 * rng.random((6, 6)),
        "edges": edges,
        "edge_weights": 3 * rng.random(len(edges)),
    }
    labels = run(f"gco.{theirs}", {"gco": gco, **arrays}).reshape(shape)
    assert (labels != arrays["unary"].argmin(-1)).any()
    assert (run(ours, arrays).solve().labels == labels).all()


@pytest.mark.parametrize(("theirs", "ours"), rows("add_grid_edges"))
def test_pymaxflow_cuts(theirs, ours):
    source, sink, w = np.random.default_rng(0).random((3, 6, 7)) * [[[3]], [[3]], [[1]]]
    graph = maxflow.GraphFloat()
    cross = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    names = {"source": source, "sink": sink, "w": w, "number": 0.2, "cross": cross}
    names |= {"graph": graph, "nodes": graph.add_grid_nodes(w.shape)}
    [(their_unary, our_unary)] = rows("add_grid_tedges")
    run(f"graph.{their_unary}, graph.{theirs}", names)
    result = run(ours, {"model": run(our_unary, names), **names}).solve()
    assert result.energy == pytest.approx(graph.maxflow())
    assert ((result.labels == 1) == graph.get_grid_segments(names["nodes"])).all()


def test_pymaxflow_expansion():
    rng = np.random.default_rng(0)
    names = {"D": rng.random((6, 7, 4)), "V": 0.2 * abs(np.subtract.outer(range(4), range(4)))}
    [(theirs, ours)] = rows("aexpansion_grid")
    labels = run(f"fastmin.{theirs}", {"fastmin": fastmin, **names})
    energy = fastmin.energy_of_grid_labeling(names["D"], names["V"], labels)
    assert run(ours, names).energy(labels) == pytest.approx(energy)


@pytest.mark.parametrize(
    ("function", "cost"),
    [
        ("PottsFunction", lambda a, b: 0.5 if a == b else 2),
        ("TruncatedAbsolute", lambda a, b: 0.25 * min(abs(a - b), 3)),
        ("TruncatedSquared", lambda a, b: 0.25 * min((a - b) ** 2, 3)),
    ],
)
def test_opengm_functions_by_their_definitions(function, cost):
    # pip cannot install OpenGM.
    [(_, ours)] = rows(function)
    potential = run(ours, {"equal": 0.5, "unequal": 2, "truncate": 3, "weight": 0.25})
    model = hypermrf.Model(np.zeros((2, 6))).add(potential, window=2)
    for labels in itertools.product(range(6), repeat=2):
        assert model.energy(labels) == cost(*labels)
