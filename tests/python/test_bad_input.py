"""Bad input gets an error that names the argument; odd input never crashes."""

import contextlib
import pickle

import numpy as np
import pytest

from hypermrf import (
    Cardinality,
    Model,
    Patterns,
    PiecewisePolynomial,
    PnPotts,
    Potts,
    RobustPnPotts,
    Table,
    TruncatedFilter,
)

inf, nan = np.inf, np.nan
UNARY = np.zeros((4, 5, 3))
LABELS = np.zeros((4, 5), int)
PAIR = {"window": (1, 2)}
SOFTMAX = np.full((3, 4, 5), 1 / 3)


def grid():
    return Model(UNARY)


def add(potential, **placement):
    return grid().add(potential, **placement)


REFUSALS = [
    ("unary: expected shape", lambda: Model([1.0, 2.0])),
    ("unary: the last axis", lambda: Model(np.zeros((3, 0)))),
    (r"unary: NaN at \(1, 0\)", lambda: Model([[0, 0], [nan, 0]])),
    ("unary: -inf", lambda: Model([[0, -inf]])),
    ("unary: 1e300", lambda: Model([[0, 1e300]])),
    ("unary: .*inhomogeneous", lambda: Model([[0, 1], [0]])),
    ("unary: has masked entries", lambda: Model(np.ma.masked_equal([[0, 1]], 1))),
    (r"unary: expected shape \(4, 5, 3\)", lambda: grid().set_unary(np.zeros((5, 4, 3)))),
    (r"values: expected shape \(3,\)", lambda: Model(UNARY, [0, 1])),
    ("values: NaN", lambda: Model(UNARY, [0, 1, nan])),
    ("values: must be finite", lambda: Model(UNARY, [0, 1, inf])),
    ("mask: expected shape", lambda: Model(UNARY, mask=LABELS.T)),
    ("label_counts: must be 1 to 3", lambda: Model(UNARY, label_counts=LABELS)),
    ("label_counts: -1", lambda: Model(UNARY, label_counts=LABELS - 1)),
    ("fixed: label 3", lambda: grid().fix(LABELS + 3)),
    ("fixed: label 4294967296", lambda: grid().fix(LABELS + 2**32)),
    ("labels: label 3", lambda: grid().energy(LABELS + 3)),
    ("labels: -1", lambda: grid().energy(LABELS - 1)),
    ("labels: .* holds 0.5", lambda: grid().energy(LABELS + 0.5)),
    ("labels: expected shape", lambda: grid().energy(LABELS.T)),
    ("window: .* for each axis", lambda: add(Potts(1), window=(2,))),
    ("window: sizes must be at least 1", lambda: add(Potts(1), window=(0, 2))),
    ("window: sizes must be at least 1", lambda: add(Potts(1), window=-2)),
    ("window: expected an integer", lambda: add(Potts(1), window=[[1, 2]])),
    ("offsets: .* twice", lambda: add(Potts(1), offsets=[(0, 1), (0, 1)])),
    ("offsets: expected shape", lambda: add(Potts(1), offsets=(0, 1))),
    ("offsets: .* larger", lambda: add(Potts(1), offsets=[(0, -(2**63)), (0, 2**63 - 1)])),
    ("cliques: expected shape", lambda: add(Potts(1), cliques=3)),
    ("segments: expected shape", lambda: add(Potts(1), segments=LABELS.T)),
    ("segments: .* one size", lambda: add(Table(0), segments=np.eye(4, 5))),
    ("weights: NaN", lambda: add(Potts(1), **PAIR, weights=nan)),
    ("weights: must be finite", lambda: add(Potts(1), **PAIR, weights=inf)),
    ("weights: .* negative weight", lambda: add(Potts(inf), **PAIR, weights=-1)),
    ("weights: .* integer window", lambda: add(Potts(1), window=2, weights=np.ones((4, 4)))),
    ("penalty: NaN", lambda: add(Potts(nan), **PAIR)),
    (r"costs: .* \(3, 3\)", lambda: add(Table(np.zeros((2, 2))), **PAIR)),
    (r"costs: expected shape \(4, 4, 3\)", lambda: add(PnPotts([0, 0], 1), **PAIR)),
    ("costs: .* from 0 to 2", lambda: add(Cardinality([0, 1]), **PAIR)),
    ("costs: .* above its default", lambda: add(RobustPnPotts(2, 1, 1), **PAIR)),
    ("truncation: must be", lambda: add(RobustPnPotts(0, 1, 0), **PAIR)),
    ("label: is 3", lambda: add(Cardinality([0, 1, 2], label=3), **PAIR)),
    ("patterns: pattern 1 is a duplicate", lambda: add(Patterns([[0, 1]] * 2, 0, 1), **PAIR)),
    ("patterns: pattern 0 holds label 3", lambda: add(Patterns([[0, 3]], 0, 1), **PAIR)),
    ("patterns: -1", lambda: add(Patterns([[0, -1]], 0, 1), **PAIR)),
    ("patterns: expected shape", lambda: add(Patterns([[0, 1, 2]], 0, 1), **PAIR)),
    ("patterns: drawn with", lambda: add(Patterns(np.zeros((1, 3, 2)), 0, 1), window=(2, 3))),
    ("window: .* 3 nodes", lambda: add(PiecewisePolynomial(1, 1), **PAIR)),
    ("degree: must be 0", lambda: PiecewisePolynomial(-1, 1)),
    ("max_step: must be at least 0", lambda: PiecewisePolynomial(1, 1, nan)),
    ("filter: must hold finite", lambda: add(TruncatedFilter([1, nan], 1), **PAIR)),
    ("filter: drawn with", lambda: add(TruncatedFilter(np.ones((3, 2)), 1), window=(2, 3))),
    ("cap: must be at least 0", lambda: add(TruncatedFilter([1, -1], -1), **PAIR)),
    ("method: must be one of", lambda: grid().solve(method="trws")),
    ("decomposition: must be one of", lambda: grid().solve(decomposition="rows")),
    (
        r"decomposition: term 0 \(Potts\)",
        lambda: add(Potts(1), cliques=[0, 1]).solve(method="auto", decomposition="strips"),
    ),
    ("time_limit: must be at least 0", lambda: grid().solve(time_limit=-1)),
    ("max_iterations: must be 1", lambda: grid().solve(max_iterations=0)),
    ("tolerance: must be at least 0", lambda: grid().solve(tolerance=nan)),
    ("threads: must be 1", lambda: grid().solve(threads=0)),
    ("threads: must be 1", lambda: grid().solve(threads=10**6)),
    ("init: expected shape", lambda: grid().solve(init=LABELS.T)),
    ("init: label 3", lambda: grid().solve(init=LABELS + 3)),
    ("candidates: at least one", lambda: grid().fuse([])),
    ("candidates: expected shape", lambda: grid().fuse(LABELS)),
    ("image: expected shape", lambda: grid().add_edges(LABELS.T)),
    ("image: must be finite", lambda: grid().add_patches(LABELS + nan)),
    ("size: 6 is longer", lambda: grid().add_patches(size=6)),
    ("probabilities: .* from_logits", lambda: Model.from_probabilities(-SOFTMAX, channel_axis=0)),
    ("channel_axis: .* along axis 0", lambda: Model.from_probabilities(SOFTMAX, channel_axis=-1)),
    ("channel_axis: is 3", lambda: Model.from_logits(SOFTMAX, channel_axis=3)),
    ("costs: expected shape", lambda: Model.from_proposals(SOFTMAX, UNARY)),
    ("examples: expected a list", lambda: Patterns.from_examples(LABELS, (3, 3))),
]


@pytest.mark.parametrize(("message", "call"), REFUSALS, ids=[message for message, _ in REFUSALS])
def test_wrong_value_is_named(message, call):
    with pytest.raises(ValueError, match=f"^{message}"):
        call()


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("unary: expected real numbers", lambda: Model(UNARY + 0j)),
        ("unary: expected real numbers", lambda: Model(None)),
        ("potential: expected", lambda: add(np.eye(3), **PAIR)),
        ("exactly one of", lambda: add(Potts(1))),
        ("exactly one of", lambda: add(Potts(1), **PAIR, cliques=[0, 1])),
        ("threads: expected an integer", lambda: grid().solve(threads=1.5)),
        ("callback: expected a function", lambda: grid().solve(callback=True)),
    ],
)
def test_wrong_type_is_named(message, call):
    with pytest.raises(TypeError, match=message):
        call()


def test_refused_term_leaves_the_model_unchanged():
    model = add(Potts(1), **PAIR)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="weights"):
        model.add(Potts(1), window=2, weights=nan)
    assert pickle.dumps(model) == before


def test_arguments_of_any_shape_and_size_raise_or_work():
    """A Rust panic is no `Exception`, so it would get past the `suppress`."""
    random = np.random.default_rng(0)
    extremes = [0, 1, 2, -1, 0.5, 5e-324, 1e-300, 1e50, 1e100, -1e100, inf, 2**31, 2**40]

    def odd(most_axes=2, pool=extremes):
        shape = random.choice([0, 1, 2, 2, 2, 3, 3], random.integers(most_axes + 1))
        return random.choice(random.choice(pool, 2), shape)

    def whole(most_axes=2):
        return odd(most_axes, pool=[0, 1, 2, 2, 3, -1, 2**40])

    potentials = [
        lambda: Potts(odd()),
        lambda: Table(odd(3)),
        lambda: Patterns(whole(3), odd(1), odd(1)),
        lambda: PnPotts(odd(), odd(1)),
        lambda: RobustPnPotts(odd(1), odd(0), odd(0)),
        lambda: Cardinality(odd(), whole(0)),
        lambda: PiecewisePolynomial(whole(0), odd(1), odd(0)),
        lambda: TruncatedFilter(odd(1), odd(0), odd(0), odd(0)),
    ]
    solved = 0
    for _ in range(20_000):
        shape = random.choice([0, 1, 2, 2, 3, 3, 3, 3], random.integers(2, 4))
        with contextlib.suppress(ValueError, TypeError):
            model = Model(
                random.choice(random.choice(extremes, 3), shape),
                random.choice(extremes[:-3], shape[-1]),
            )
            name = random.choice(["window", "window", "offsets", "cliques", "segments"])
            where = random.integers(-1, 2, shape[:-1]) if name == "segments" else whole()
            model.add(random.choice(potentials)(), weights=odd(0), **{name: where})
            result = pickle.loads(pickle.dumps(model)).solve(
                method=random.choice(["auto", "subgradient", "min_marginals"]),
                decomposition=random.choice(["auto", "strips", "cliques"]),
                max_iterations=5,
                min_marginals=random.integers(2),
            )
            assert result.lower_bound <= result.energy == model.energy(result.labels)
            solved += 1
    assert solved > 500
