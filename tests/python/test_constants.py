"""A cost that every labelling pays hides no other, and rounding is never taken for a proof."""

from fractions import Fraction

import numpy as np
import pytest

import oracle
from hypermrf import Model, Potts
from oracle import Problem, Term

rng = np.random.default_rng


@pytest.mark.parametrize("labels", [2, 4])
@pytest.mark.parametrize("constant", [1e17, -1e30, np.finfo("f4").max])
@pytest.mark.parametrize("options", [{}, {"method": "min_marginals"}, {"decomposition": "strips"}])
def test_padding_changes_no_other_node(labels, constant, options):
    truth = np.arange(40)[:, None] // 10 % labels
    unary = (truth[..., None] != np.arange(labels)) + rng(0).normal(0, 0.6, (40, 40, labels))
    unary[0, 0] = unary[30:] = 0
    plain = Model(unary).add(Potts(0.8), window=2)
    unary[0, 0] = unary[30:] = constant
    padded = Model(unary).add(Potts(0.8), window=2)
    result, expected = padded.solve(**options), plain.solve(**options)
    assert plain.energy(result.labels) == pytest.approx(expected.energy)
    assert result.status == expected.status
    assert result.lower_bound <= result.energy == padded.energy(result.labels)
    assert "constants" in result.report.presolve


def shifted_terms(random, shift):
    """Each potential that can hold a constant, on a 2x3 grid of three labels."""

    def costs(*shape):
        return shift + random.integers(0, 9, shape) * 1.0

    pairs, triples = np.array([[0, 4], [2, 3], [1, 5]]), np.array([[0, 1, 5], [2, 3, 4]])
    patterns = {"patterns": [[0, 0, 1], [2, 1, 1]], "costs": costs(2), "default": costs(2)}
    robust = {"costs": costs(3), "default": shift + 12.0, "truncation": 2.0}
    return {
        "shared table": Term("Table", {"costs": costs(3, 3)}, "window", (1, 2), 3.0),
        "own tables": Term("Table", {"costs": costs(3, 3, 3)}, "cliques", pairs, [1.0, -2.0, 0.0]),
        "one node": Term("Table", {"costs": costs(6, 3)}, "cliques", np.arange(6)[:, None], 3.0),
        "patterns": Term("Patterns", patterns, "cliques", triples),
        "agreement": Term("PnPotts", {"costs": costs(3), "default": costs()}, "window", (2, 2)),
        "robust": Term("RobustPnPotts", robust, "cliques", triples),
        "count": Term("Cardinality", {"costs": costs(4), "label": 1}, "cliques", triples),
        "reward": Term("Potts", {"penalty": -abs(shift)}, "cliques", pairs),
    }


@pytest.mark.parametrize("name", shifted_terms(rng(0), 0))
@pytest.mark.parametrize("shift", [2.0**52, -(2.0**52)])
def test_a_constant_in_a_term_hides_no_cost(name, shift):
    for seed in range(5):
        random = rng(seed)
        terms = [shifted_terms(random, shift)[name], Term("Potts", {"penalty": 0.25}, "window", 2)]
        problem = Problem(random.integers(0, 9, (2, 3, 3)) / 8, terms)
        energies = oracle.energies(problem, exact=True) if name != "robust" else None
        if energies is None:  # The oracle's own arithmetic would round the constant away.
            random = rng(seed)
            terms = [shifted_terms(random, 0)[name], terms[1]]
            energies = oracle.energies(Problem(problem.unary, terms), exact=True)
            energies += 2 * Fraction(shift)
        result = problem.build().solve()
        assert energies[oracle.position(problem, result.labels)] == energies.min()
        assert (result.status, result.lower_bound <= energies.min()) == ("optimal", True)


def test_one_node_terms_that_cancel_hide_no_cost():
    terms = [
        Term("Table", {"costs": row}, "cliques", np.array([[0]])) for row in ([1e30, 0], [1, 0])
    ]
    assert Problem(np.array([[0, 1e30]]), terms).build().solve().labels == [1]


@pytest.mark.parametrize("labels", [2, 3])
def test_an_unavoidable_huge_cost_proves_nothing_false(labels):
    unary = rng(0).random((30, 30, labels))
    fixed = np.full((30, 30), -1)
    fixed[0, :2] = 0, 1
    plain, huge = (Model(unary).add(Potts(0.4), window=2) for _ in range(2))
    huge.add(Potts(1e30), cliques=[[0, 1]])
    for model in (plain, huge):
        model.fix(fixed)
    assert plain.energy(huge.solve().labels) == pytest.approx(plain.solve().energy, rel=1e-3)
