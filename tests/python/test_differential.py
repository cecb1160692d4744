"""Whole random models, through the public API, against brute force and against toulbar2.

For a long run: python tests/python/test_differential.py brute_force|exact|toulbar2 FIRST_SEED COUNT
"""

import pickle
import subprocess
import sys
import time
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import hypermrf
import oracle
from draw import MEDIUM, STORED, TINY, Draw

ROUNDING = 1e-10


def same(a, b):
    return a == b or abs(a - b) <= ROUNDING


def check_claims(result, options, actual, best):
    """`actual` is the energy of the result's labels, and `best` the optimum."""
    assert same(result.energy, actual)
    assert result.lower_bound <= best + ROUNDING
    assert result.status != "optimal" or (same(actual, best) and best < np.inf)
    assert result.status != "infeasible" or best == np.inf
    _, _, energies, bounds = zip(*result.history, strict=True)
    assert list(energies) == sorted(energies, reverse=True)
    assert list(bounds) == sorted(bounds)
    assert (energies[-1], bounds[-1]) == (result.energy, result.lower_bound)
    assert len(energies) <= options.get("max_iterations", np.inf)


def check_min_marginals(problem, energies, marginals):
    rows = marginals.reshape(-1, problem.labels)
    assert marginals.shape == problem.unary.shape
    assert (rows >= 0).all()
    if energies.min() < np.inf:
        assert (rows.min(1) == 0).all()
    feasible = oracle.tuples(problem.labels, len(rows))[energies < np.inf]
    assert np.isfinite(rows[np.arange(len(rows)), feasible][:, problem.present]).all()


def brute_force(seed):
    draw = Draw(seed)
    problem = draw.problem()
    model, options, energies = problem.build(), draw.options(problem), oracle.energies(problem)
    if draw.chance(0.2):
        model = pickle.loads(pickle.dumps(model))
    probe = options.get("init", draw.labelling(problem))
    assert same(model.energy(probe), energies[oracle.position(problem, probe)])

    result = model.solve(**options)
    check_claims(result, options, energies[oracle.position(problem, result.labels)], energies.min())
    assert "init" not in options or result.energy <= model.energy(probe)
    is_default = options["method"] == options["decomposition"] == "auto"
    if is_default and not options.keys() & {"max_iterations", "tolerance"}:
        assert result.status in ("optimal", "infeasible")
    if options["min_marginals"]:
        check_min_marginals(problem, energies, result.min_marginals)

    if draw.chance(0.2):
        problem.unary = draw.costs(problem.unary.shape)
        problem.fixed = np.where(draw.random.random(problem.shape) < 0.2, probe, -1)
        model.set_unary(problem.unary)
        model.fix(problem.fixed)
        energies, again = oracle.energies(problem), model.solve(**options | {"init": result})
        actual = energies[oracle.position(problem, again.labels)]
        check_claims(again, options, actual, energies.min())
    return result.status


def exact(seed):
    draw = Draw(seed, styles=["wide"], kinds=STORED)
    problem = draw.problem(TINY)
    model = problem.build()
    result = model.solve(**draw.options(problem))
    energies = oracle.energies(problem, exact=True)
    best, actual = energies.min(), energies[oracle.position(problem, result.labels)]
    assert result.lower_bound <= best
    assert (result.status == "infeasible") <= (best == np.inf)
    assert (result.energy == np.inf) == (actual == np.inf)
    assert result.energy == model.energy(result.labels)
    if result.status == "optimal":
        # The least costs of the factors set the scale of the rounding; a big-M cost must not.
        parts = [weight * costs for _, weight, costs in oracle.factors(problem)]
        scale = sum(abs(costs.min()) for costs in parts) + abs(best)
        assert actual - best <= Fraction(1e-9) * Fraction(scale)
    return result.status


def toulbar2(seed):
    from pytoulbar2 import CFN

    draw, forbidden, unit = Draw(seed, styles=["whole"]), 10**9, 64
    draw.forbidding /= 10
    problem = draw.problem(MEDIUM)
    network = CFN(forbidden // 2, verbose=-1)
    for node in range(problem.present.size):
        network.AddVariable(f"x{node}", range(problem.labels))
    floor = 0
    for nodes, weight, costs in oracle.factors(problem):
        costs = unit * weight * costs
        least = costs.min() if costs.min() < np.inf else 0
        floor += least
        network.AddFunction([int(n) for n in nodes], np.minimum(costs - least, forbidden).tolist())
    # At its limit toulbar2 returns the best so far, and does not say so.
    started, seconds = time.process_time(), 2
    solution = network.Solve(timeLimit=seconds)
    if time.process_time() - started > 0.9 * seconds:
        return "toulbar2 ran out of time"
    best = (solution[1] + floor) / unit if solution else np.inf

    options = draw.options(problem)
    result = problem.build().solve(**options)
    check_claims(result, options, oracle.energies(problem, result.labels)[0], best)
    return result.status


def run(check, seeds):
    outcomes = Counter()
    for seed in seeds:
        try:
            outcomes[check(seed)] += 1
        except BaseException:
            print(f"{check.__name__}({seed}) failed")
            raise
    return outcomes


def test_larger_models_agree_with_toulbar2():
    # Its timer is a signal, which must not meet pytest's.
    command = [sys.executable, __file__, "toulbar2", "0", "25"]
    assert "'optimal'" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_random_models_agree_with_brute_force(first):
    outcomes = run(brute_force, range(first, first + 500))
    assert outcomes["optimal"] > 250
    assert outcomes["infeasible"] > 0


@pytest.mark.parametrize("kind", ["Distance", "Seam", "Potts", "LabelCosts", "AllDifferent"])
def test_a_written_file_keeps_every_energy_with_every_placement(kind, tmp_path):
    written = set()
    for seed in range(400):
        problem = Draw(seed, styles=["whole"], kinds=[kind]).problem(TINY)
        placements = {term.placement for term in problem.terms}
        for suffix in [".LG", ".wcsp"]:
            if {(suffix, placement) for placement in placements} <= written:
                continue
            try:
                problem.build().write(tmp_path / f"m{suffix}")
            except ValueError:
                assert suffix == ".wcsp"  # It holds neither fractions nor a negative sum.
                continue
            back, energies = hypermrf.read(tmp_path / f"m{suffix}"), oracle.energies(problem)
            labellings = oracle.tuples(problem.labels, problem.present.size)
            counts = np.ravel(
                problem.labels if problem.label_counts is None else problem.label_counts
            )
            exist = ((labellings < counts) & (problem.present | (labellings == 0))).all(1)
            found = [back.energy(labels) for labels in labellings[exist]]
            assert found == pytest.approx(energies[exist]), (seed, suffix)
            written |= {(suffix, placement) for placement in placements}
    assert {suffix for suffix, _ in written} == {".LG", ".wcsp"}
    assert {placement for _, placement in written} >= {"window", "offsets", "cliques"}


def test_bound_holds_in_exact_arithmetic_over_24_orders_of_magnitude():
    assert run(exact, range(600))["optimal"] > 200


if __name__ == "__main__":
    name, first, count = sys.argv[1:]
    check = {"brute_force": brute_force, "exact": exact, "toulbar2": toulbar2}[name]
    print(dict(run(check, range(int(first), int(first) + int(count)))))
