"""Probabilities, samples and expected energies, against sums over every labelling."""

import itertools
import warnings

import numpy as np
import pytest
from scipy.special import logsumexp

import hypermrf
from draw import KINDS, Draw
from hypermrf import Model
from oracle import Problem, Term, energies, position
from sums import Truth, rescaled, shares


def check_exact(problem, model=None, ceiling=np.inf):
    truth, model = Truth(problem, ceiling), model or problem.build()
    if not truth.is_feasible:
        with pytest.raises(ValueError, match="probability zero"):
            model.marginals()
        return
    found, likely = model.marginals(), truth.joint > 0
    every = shares(problem)
    parts = every[:, likely]
    # Large costs may cancel in a likely labelling, and leave their rounding.
    rounding = 1e-12 * (1 + np.abs(parts).sum(0).max())
    rounding += 1e-15 * np.abs(every[np.isfinite(every)]).max()
    assert found.status == "exact"
    np.testing.assert_allclose(found.probabilities, truth.probabilities, rtol=0, atol=rounding)
    assert found.log_z == pytest.approx(truth.log_z, abs=rounding)
    assert found.log_z_bounds[0] <= truth.log_z <= found.log_z_bounds[1]
    expected = parts @ truth.joint[likely]
    np.testing.assert_allclose(found.energies, expected, atol=rounding * (1 + np.abs(parts).max()))


@pytest.mark.parametrize("kind", KINDS)
def test_exact_marginals_of_each_potential(kind):
    for seed in range(25):
        check_exact(Draw(seed, kinds=[kind]).problem())


@pytest.mark.parametrize(
    "scales", [(1, 1), (1e-6, 1e-6), (100, 100), (1e6, 1e6), (1e-6, 1e6), (1e6, 1), (1, 300)]
)
def test_exact_marginals_of_mixed_potentials_at_any_scale(scales):
    for seed in range(100, 150):
        check_exact(rescaled(Draw(seed).problem(), *scales))


def large_cliques(seed, kind):
    """Overlapping cliques whose tables are too large to be written out."""
    draw = Draw(seed, kinds=[kind])
    nodes, labels, size = draw.pick([(13, 2, 12), (8, 3, 7), (7, 4, 6)])
    if kind == "AllDifferent":
        nodes, labels, size = 6, 5, draw.pick([5, 6])
    problem = Problem(draw.finite((nodes, labels)), values=draw.random.integers(3, size=labels) / 2)
    arguments = draw.arguments(kind, (), size, labels)
    problem.terms.append(Term(kind, arguments, "window", (size,), draw.pick([1.0, 0.3])))
    if draw.chance(0.3):
        problem.fixed = np.where(np.arange(nodes) == 2, 1, -1)
    return problem


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"Table", "Distance", "Seam"}))
def test_large_cliques_are_summed_once(kind):
    for seed in range(8):
        check_exact(large_cliques(seed, kind))


def test_a_count_over_hundreds_of_nodes_is_exact():
    model = Model(np.tile([0.0, 1.0], (200, 1)))
    costs = np.where(np.arange(201) == 30, 0, np.inf)
    found = model.add(hypermrf.Cardinality(costs, 1), window=(200,)).marginals()
    assert found.status == "exact"
    np.testing.assert_allclose(found.probabilities[:, 1], 30 / 200)
    assert found.log_z == pytest.approx(np.log(np.arange(171, 201) / np.arange(1, 31)).sum() - 30)


def test_a_ceiling_takes_labellings_out_of_the_sum():
    for seed in range(40):
        problem = Draw(seed, styles=["whole"], kinds=["Table", "Potts", "Patterns"]).problem()
        model, ceiling = problem.build(), min(energies(problem).min(), 1e9) + seed % 8 - 0.1
        model._core.forbid_from(ceiling)
        check_exact(problem, model, ceiling)


def test_the_images_of_a_batch_are_independent():
    logits = np.random.default_rng(0).normal(size=(3, 2, 4, 5))
    whole = Model.from_logits(logits, channel_axis=1).add_edges(strength=1).marginals()
    parts = [Model.from_logits(z, channel_axis=0).add_edges(strength=1).marginals() for z in logits]
    np.testing.assert_allclose(whole.probabilities, [part.probabilities for part in parts])
    assert whole.log_z == pytest.approx(sum(part.log_z for part in parts))


def test_conditioning_sums_a_clique_too_large_for_one_table():
    """With equal couplings between all nodes, the sum is one over the number of ones."""
    nodes, penalty, bias = 26, 0.07, 0.1
    model = Model(np.tile([0, bias], (nodes, 1)))
    model.add(hypermrf.Potts(penalty), cliques=list(itertools.combinations(range(nodes), 2)))
    ones = np.arange(nodes + 1)
    ways = np.cumsum(np.log(np.r_[1, (nodes - ones[:-1]) / ones[1:]]))
    logs = ways - bias * ones - penalty * ones * (nodes - ones)
    found = model.marginals()
    assert (found.status, found.log_z) == ("exact", pytest.approx(logsumexp(logs)))
    mean = ones @ np.exp(logs - found.log_z)
    np.testing.assert_allclose(found.probabilities[:, 1], mean / nodes)


def test_threads_change_nothing():
    unary = np.random.default_rng(0).normal(size=(18, 20, 2))
    model = Model(unary).add_edges(strength=0.7)
    one, three = model.marginals(threads=1), model.marginals(threads=3)
    assert one.status == "exact"
    assert (one.log_z, one.probabilities.tolist()) == (three.log_z, three.probabilities.tolist())
    turned = Model(unary.transpose(1, 0, 2)).add_edges(strength=0.7).marginals()
    np.testing.assert_allclose(turned.probabilities.transpose(1, 0, 2), one.probabilities)


def test_exact_samples_follow_the_joint_distribution():
    count = 4000
    drawn = [rescaled(Draw(seed).problem(), 1, [1, 1, 1e4][seed % 3]) for seed in range(60)]
    for problem in [*drawn, large_cliques(0, "Cardinality")]:
        truth, model = Truth(problem), problem.build()
        if not truth.is_feasible:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            samples = model.sample(count, seed=1)
        assert samples.shape == (count, *problem.shape)
        places = np.ravel_multi_index(
            samples.reshape(count, -1).T, [problem.labels] * samples[0].size
        )
        assert np.isfinite(truth.energies[places]).all()
        seen = np.bincount(places, minlength=len(truth.joint)) / count
        # Kolmogorov's statistic, over the labellings in order and by energy.
        for order in (slice(None), np.argsort(truth.energies)):
            assert np.abs(np.cumsum((seen - truth.joint)[order])).max() < 2.5 / np.sqrt(count)


def test_samples_repeat_from_their_seed():
    model = Model(np.zeros((6, 6, 3))).add_edges(strength=0.5)
    assert (model.sample(5, seed=3) == model.sample(5, seed=3, threads=1)).all()
    assert (model.sample(5, seed=3) != model.sample(5, seed=4)).any()
    assert model.sample(0).shape == (0, 6, 6)


def test_energies_split_by_call_and_scale():
    for seed in range(60):
        draw = Draw(seed)
        problem = draw.problem()
        truth, model = Truth(problem), problem.build()
        labels = truth.labellings[np.argmin(truth.energies)].reshape(problem.shape)
        if truth.is_feasible:
            parts = shares(problem)[:, position(problem, labels)]
            np.testing.assert_allclose(model.energies(labels), parts, atol=1e-9)
            factors = draw.random.uniform(0.1, 3, len(parts))
            np.testing.assert_allclose(
                model.scaled(factors).energies(labels), factors * parts, atol=1e-9
            )
    model = Model(np.ones((4, 4, 2))).add_edges(strength=2).add_patches(strength=5)
    assert model.energies(np.eye(4, dtype=int)).tolist() == [16, 24, 20]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.marginals(time_limit=-1), ValueError, "time_limit"),
        (lambda model: model.marginals(threads=10**6), ValueError, "threads"),
        (lambda model: model.sample(-1), ValueError, "count"),
        (lambda model: model.sample(1, seed=0.5), TypeError, "seed"),
        (lambda model: model.sample(2**32 - 1), MemoryError, "samples"),
        (lambda model: model.scaled([1]), ValueError, "factors: expected 2"),
        (lambda model: model.scaled([1, np.nan]), ValueError, "factors"),
        (lambda model: model.energies([0]), ValueError, "labels"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(Model(np.zeros((5000, 2))).add_edges())
