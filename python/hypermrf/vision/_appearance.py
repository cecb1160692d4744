"""How much a pixel or a patch is like some examples."""

import numpy as np

from ._images import Floats, spread

_COMPONENTS = 8
_COLOUR_EXAMPLES = 4000
PATCH_EXAMPLES = 256
# No colour rules a class out: scribbles show only some of its colours.
_MAX_COST = 4
# Added to each variance, so that a flat scribble also claims the shades next to its own.
_BLUR = 1e-4


def colour_costs(colours: Floats, examples: list[Floats]) -> Floats:
    """The cost of each of `colours[..., channel]` in each class, by a Gaussian mixture."""
    flat = colours.reshape(-1, colours.shape[-1])
    lifted = np.vstack([np.ones(len(flat), np.float32), flat.T])
    products = (lifted * lifted[:, None]).reshape(len(lifted) ** 2, -1)
    costs = np.stack([(_mixture(rows) @ products).min(0) for rows in examples])
    costs = np.minimum(costs - costs.min(0), _MAX_COST)
    return np.asarray(costs.T.reshape(*colours.shape[:-1], -1))


def patch_distances(patches: Floats, examples: Floats) -> Floats:
    """Each patch's least squared distance to an example. Both have one patch per row."""
    # With a column of ones, one product gives all of the distance that depends on the example.
    forms = np.column_stack([-2 * examples, (examples**2).sum(1)])
    lifted = np.pad(patches, [(0, 0), (0, 1)], constant_values=1)
    # Batches bound the memory. Small ones would keep BLAS's threads waiting on a busy machine.
    batches = np.array_split(lifted, len(patches) // 16384 + 1)
    nearest = np.concatenate([(forms @ batch.T).min(0) for batch in batches])
    return np.asarray(np.maximum(nearest + (patches**2).sum(1), 0))


def _mixture(examples: Floats) -> Floats:
    """Each component's negative log-likelihood, as a flattened quadratic form in `(1, colour)`."""
    examples = spread(examples, _COLOUR_EXAMPLES).astype(np.float64)
    identity = np.eye(examples.shape[1])
    forms = []
    for cluster in _clusters(examples):
        covariance = np.cov(cluster.T, bias=True) + _BLUR * identity
        centring = np.column_stack([-cluster.mean(0), identity])
        form = centring.T @ np.linalg.solve(covariance, centring) / 2
        form[0, 0] += np.log(np.linalg.det(covariance)) / 2 - np.log(len(cluster) / len(examples))
        forms.append(form.ravel())
    return np.array(forms, np.float32)


def _clusters(examples: Floats) -> list[Floats]:
    """Splits the widest cluster across its main axis, again and again. This needs no seed."""
    clusters = [examples]
    while len(clusters) < _COMPONENTS:
        index = np.argmax([cluster.var(0).sum() * len(cluster) for cluster in clusters])
        centred = clusters[index] - clusters[index].mean(0)
        beyond = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
        if beyond.all() or not beyond.any():
            break
        widest = clusters.pop(index)
        clusters += [widest[beyond], widest[~beyond]]
    return clusters
