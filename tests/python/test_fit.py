"""Learning factors from labelled examples."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import hypermrf
from draw import KINDS, TINY, Draw
from hypermrf import Model
from oracle import position
from sums import Truth, shares


def image(shape, seed=0):
    model = Model(np.random.default_rng(seed).normal(size=shape))
    return model.add_edges(strength=1).add_patches(strength=1, size=2)


@pytest.mark.parametrize("kind", KINDS)
def test_small_examples_get_the_greatest_likelihood(kind):
    for seed in range(3):
        problem = Draw(seed, kinds=[kind]).problem(TINY)
        truth, model = Truth(problem), problem.build()
        if not truth.is_feasible:
            continue
        samples = model.scaled(np.full(1 + len(problem.terms), 0.3)).sample(60)
        every = shares(problem)
        seen = every[:, [position(problem, labels) for labels in samples]].mean(1)
        allowed = every[:, np.isfinite(truth.energies)]

        def loss(factors, seen=seen, allowed=allowed):
            return factors @ seen + logsumexp(-factors @ allowed)

        best = minimize(loss, np.ones(len(seen)), bounds=[(0, 100)] * len(seen))
        assert loss(hypermrf.fit([(model, labels) for labels in samples])) <= best.fun + 1e-3


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_planted_factors_are_recovered_from_exact_samples(scale):
    model, planted = image((3, 30, 3)), np.array([1.5, 0.4, 0.9])
    samples = model.scaled(planted).sample(300)
    given = model.scaled(np.full(3, scale))
    factors = hypermrf.fit((given, labels) for labels in samples)
    np.testing.assert_allclose(factors * scale, planted, atol=0.07)


def test_planted_factors_are_recovered_on_whole_images():
    model, planted = image((56, 56, 2)), np.array([1.2, 0.3, 0.5])
    with pytest.warns(hypermrf.ApproximationWarning):
        samples = model.scaled(planted).sample(12)
    np.testing.assert_allclose(hypermrf.fit([(model, x) for x in samples]), planted, atol=0.1)


def test_examples_without_error_or_information_give_finite_factors():
    model = Model(np.tile([0.0, 1], (5, 1))).add_edges(strength=0)
    factors = hypermrf.fit([(model, np.zeros(5, int))])
    assert 3 < factors[0] < 30
    assert factors[1] == pytest.approx(1)


def test_bad_examples_are_named():
    model, labels = Model([[0, np.inf]] * 2), np.zeros(2, int)
    for examples, message in [
        ([], "at least one"),
        ([(model, labels + 1)], "example 0 are forbidden"),
        ([(model, labels), (Model(np.zeros((2, 2))).add_edges(), labels)], "example 1 has terms"),
        ([(model, labels[:1])], "expected shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            hypermrf.fit(examples)
    with pytest.raises(TypeError, match="pairs"):
        hypermrf.fit([model])


def test_a_model_that_the_examples_refute_is_tuned_for_its_errors():
    """Wide regions ask for a strong prior, which would wipe out the thin lines."""
    truth = np.zeros((100, 100), int)
    truth[:, 70:], truth[4::8, :50] = 1, 1

    def noisy(seed):
        seen = truth + np.random.default_rng(seed).normal(0, 0.45, truth.shape)
        return Model((seen[..., None] - [0, 1]) ** 2).add_edges(strength=1)

    def wrong(factors):
        return (noisy(9).scaled(factors).solve().labels != truth).mean()

    best = min(wrong([1, strength]) for strength in np.geomspace(0.03, 2, 20))
    assert wrong(hypermrf.fit([(noisy(seed), truth) for seed in range(3)])) <= 1.1 * best


def test_the_example_trains_a_network_with_the_right_gradient():
    example = Path(__file__).parents[2] / "examples" / "train_unaries.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    error, before, after, strength = (float(line.split()[-1]) for line in lines)
    assert error < 1e-7
    assert after < before / 2
    assert strength == pytest.approx(1.3, abs=0.3)
