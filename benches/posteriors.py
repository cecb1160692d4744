"""Models of Potts cliques, and marginals from a sampler and rivals that share no code with us."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import hypermrf

CACHE = Path(__file__).parents[1] / "target" / "gibbs"


def hellinger(a: np.ndarray, b: np.ndarray) -> float:
    """The mean Hellinger distance between rows of probabilities."""
    return float(np.sqrt(((np.sqrt(a) - np.sqrt(b)) ** 2).sum(-1) / 2).mean())


@dataclass
class Field:
    """Unary costs, and a penalty for each window whose nodes do not all agree."""

    unary: np.ndarray
    penalties: dict[tuple[int, ...], float]
    mask: np.ndarray | None = None

    def build(self) -> hypermrf.Model:
        model = hypermrf.Model(self.unary, mask=self.mask)
        for window, penalty in self.penalties.items():
            is_pair = np.prod(window) == 2
            potential = hypermrf.Potts(penalty) if is_pair else hypermrf.PnPotts(0, penalty)
            model.add(potential, window=window)
        return model

    def rows(self, array: np.ndarray) -> np.ndarray:
        """The row of each node that is not masked."""
        return array.reshape(-1, array.shape[-1]) if self.mask is None else array[self.mask]

    def cliques(self) -> tuple[np.ndarray, np.ndarray]:
        """The members of each clique, as indices of `rows`, and its penalty."""
        mask = np.ones(self.unary.shape[:-1], bool) if self.mask is None else self.mask
        places = np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1)
        groups = [sliding_window_view(places, w).reshape(-1, np.prod(w)) for w in self.penalties]
        groups = [group[(group >= 0).all(1)] for group in groups]
        penalties = np.repeat(list(self.penalties.values()), list(map(len, groups)))
        return np.concatenate(groups), penalties


def gibbs(field: Field, sweeps: int) -> tuple[np.ndarray, float]:
    """The mean of two chains that update one node at a time, and about its own error."""
    unary, (cliques, penalties) = field.rows(field.unary), field.cliques()
    key = hashlib.sha256(unary.tobytes() + cliques.tobytes() + penalties.tobytes()).hexdigest()
    path = CACHE / f"{key[:16]}-{sweeps}.npy"
    if not path.exists():
        order = np.argsort(cliques.ravel(), kind="stable")
        starts = np.searchsorted(cliques.ravel()[order], np.arange(len(unary) + 1))
        own, place = np.divmod(order, cliques.shape[1])
        others = cliques[own][np.arange(cliques.shape[1]) != place[:, None]].reshape(len(own), -1)
        weights = np.exp(unary.min(1, keepdims=True) - unary).astype(np.float32)
        rewards = np.exp(penalties[own]).astype(np.float32)
        arrays = weights, starts, others.astype(np.uint32), rewards
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, [_chain(*arrays, sweeps, np.random.default_rng(seed)) for seed in (0, 1)])
    first, second = np.load(path)
    return (first + second) / 2, hellinger(first, second) / 2


@numba.njit
def _chain(weights, starts, others, rewards, sweeps, random):
    """Averages each node's distribution given the others, after a tenth of the sweeps."""
    nodes, width = weights.shape
    labels, sums, row = (
        weights.argmax(1).astype(np.uint8),
        np.zeros((nodes, width)),
        np.empty(width),
    )
    for sweep in range(sweeps):
        for node in range(nodes):
            for label in range(width):
                row[label] = weights[node, label]
            for clique in range(starts[node], starts[node + 1]):
                label, agree = labels[others[clique, 0]], True
                for member in range(1, others.shape[1]):
                    agree &= labels[others[clique, member]] == label
                row[label] *= rewards[clique] if agree else 1.0
            scale, chance, drawn = 1 / row.sum(), random.random(), 0
            for label in range(width):
                sums[node, label] += row[label] * scale * (10 * sweep >= sweeps)
                chance -= row[label] * scale
                drawn += chance > 0
            labels[node] = min(drawn, width - 1)
    return sums / sums.sum(1)[:, None]


def pgmax(
    field: Field, dampings: list[float], count: int
) -> Iterator[list[tuple[float, np.ndarray]]]:
    """For each damping and iteration of PGMax's sum-product: the seconds so far, and the marginals.

    Building the graph, compiling and reading the beliefs are not timed, and each iteration counts
    as the quickest one.
    """
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    unary, (pairs, penalties) = field.rows(field.unary), field.cliques()
    block = vgroup.NDVarArray(num_states=unary.shape[1], shape=(len(unary),))
    graph, variables = fgraph.FactorGraph(block), block[:]
    scopes = [[variables[a], variables[b]] for a, b in pairs.tolist()]
    tables = penalties[:, None, None] * np.eye(unary.shape[1])
    graph.add_factors(fgroup.PairwiseFactorGroup(scopes, tables))
    solver = infer.build_inferer(graph.bp_state, backend="bp")
    first = jax.device_put(solver.init(evidence_updates={block: -unary}))
    run = jax.jit(lambda at, damping: solver.run(at, num_iters=1, damping=damping, temperature=1.0))
    read = jax.jit(lambda at: jax.nn.softmax(solver.get_beliefs(at)[block]))
    jax.block_until_ready(run(first, dampings[0]))
    for damping in dampings:
        arrays, times, found = first, [], []
        for _ in range(count):
            start = time.perf_counter()
            arrays = jax.block_until_ready(run(arrays, damping))
            times.append(time.perf_counter() - start)
            found.append(np.asarray(read(arrays)))
        yield [(min(times) * done, each) for done, each in enumerate(found, 1)]


def agrum(path: Path) -> tuple[float, dict[str, np.ndarray]]:
    """The seconds that pyAgrum's default engine takes for a BIF file's marginals, and those."""
    import pyagrum

    network, start = pyagrum.loadBN(str(path)), time.perf_counter()
    engine = pyagrum.LazyPropagation(network)
    engine.makeInference()
    found = {name: engine.posterior(name).toarray() for name in network.names()}
    return time.perf_counter() - start, found
