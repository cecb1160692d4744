"""Trains a small network whose outputs are the unary costs of a conditional random field.

    python examples/train_unaries.py

The loss is the negative log-likelihood, `energy(truth) + log Z`. Its gradient in the unary costs is
`onehot(truth) - probabilities`, and in a term's factor it is that term's true share of the energy
less its expected share. Any framework takes these as the backward pass of a custom layer. Here the
network is written out in NumPy, and the gradient is checked against finite differences.
"""

import numpy as np
from numpy.typing import NDArray

import hypermrf

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]
Parameters = dict[str, Floats]

LABELS, FEATURES, HIDDEN = 3, 4, 8
random = np.random.default_rng(0)
CENTRES = random.normal(size=(LABELS, FEATURES))


def smooth(unary: Floats, strength: float) -> hypermrf.Model:
    """A batch of images with one Potts term."""
    model = hypermrf.Model.from_logits(-np.moveaxis(unary, -1, 1), channel_axis=1)
    return model.add(hypermrf.Potts(strength), window=2)


def data(images: int, seed: int) -> tuple[Floats, Labels]:
    """Noisy features of label maps, which are thin enough for exact sums."""
    truth = smooth(np.zeros((images, 4, 24, LABELS)), 1.3).sample(1, seed)[0].astype(np.int64)
    return CENTRES[truth] + random.normal(0, 1.3, (*truth.shape, FEATURES)), truth


def forward(parameters: Parameters, features: Floats) -> tuple[Floats, hypermrf.Model]:
    hidden = np.tanh(features @ parameters["first"])
    return hidden, smooth(hidden @ parameters["second"], 1).scaled([1, *parameters["strength"]])


def loss(parameters: Parameters, features: Floats, truth: Labels) -> tuple[float, Parameters]:
    """The negative log-likelihood for each node, and its gradient."""
    hidden, model = forward(parameters, features)
    found = model.marginals()
    by_unary = (np.eye(LABELS)[truth] - found.probabilities).reshape(-1, LABELS) / truth.size
    by_share = (model.energies(truth) - found.energies) / truth.size
    hidden = hidden.reshape(-1, HIDDEN)
    by_hidden = by_unary @ parameters["second"].T * (1 - hidden**2)
    gradient = {
        "first": features.reshape(-1, FEATURES).T @ by_hidden,
        "second": hidden.T @ by_unary,
        "strength": by_share[1:] / parameters["strength"],
    }
    return (model.energy(truth) + found.log_z) / truth.size, gradient


def gradient_error(parameters: Parameters, features: Floats, truth: Labels) -> float:
    """The largest departure of the gradient from central differences."""
    _, gradient = loss(parameters, features, truth)
    step, errors = 1e-5, []
    for name, values in parameters.items():
        for index in np.ndindex(values.shape):
            nudge = np.zeros_like(values)
            nudge[index] = step
            up, _ = loss({**parameters, name: values + nudge}, features, truth)
            down, _ = loss({**parameters, name: values - nudge}, features, truth)
            errors.append(abs((up - down) / (2 * step) - gradient[name][index]))
    return float(max(errors))


def wrong(parameters: Parameters, features: Floats, truth: Labels) -> float:
    probabilities = forward(parameters, features)[1].marginals().probabilities
    return float((probabilities.argmax(-1) != truth).mean())


def main() -> None:
    (features, truth), held_out = data(8, seed=1), data(16, seed=2)
    parameters = {
        "first": random.normal(0, 0.3, (FEATURES, HIDDEN)),
        "second": random.normal(0, 0.3, (HIDDEN, LABELS)),
        "strength": np.array([0.3]),
    }
    print(f"error of the gradient: {gradient_error(parameters, features[:1], truth[:1]):.1e}")
    print(f"wrong labels before: {wrong(parameters, *held_out):.3f}")
    for _ in range(100):
        _, gradient = loss(parameters, features, truth)
        parameters = {name: values - gradient[name] for name, values in parameters.items()}
    print(f"wrong labels after: {wrong(parameters, *held_out):.3f}")
    print(f"learned strength, where 1.3 is true: {parameters['strength'][0]:.2f}")


if __name__ == "__main__":
    main()
