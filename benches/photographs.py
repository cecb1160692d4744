"""Everyday jobs on the photographs that ship with scikit-image.

Their unary costs are mostly weak or absent. Another size scales the photograph.
"""

import numpy as np
from problems import Generator, Problem, Shape, Term, contrast_potts, potts, resized, window
from scipy import ndimage
from scipy.cluster.vq import kmeans2
from skimage import color, data, transform

import hypermrf

FORBIDDEN = 100_000
FOUR: list[Shape] = [(0, 1), (1, 0)]
EIGHT = [*FOUR, (1, 1), (1, -1)]


def scaled(image: np.ndarray, size: float) -> np.ndarray:
    return transform.resize(image.astype(float), resized(image.shape[:2], size), order=1)


def motorcycle(size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two views in grey, and the true disparity with its holes filled."""
    *views, truth = data.stereo_motorcycle()
    nearest = ndimage.distance_transform_edt(np.isinf(truth), None, False, True)
    left, right = (scaled(255 * color.rgb2gray(view), size) for view in views)
    return left, right, scaled(truth[tuple(nearest)], size) * size**0.5


def palette_costs(image: np.ndarray, labels: int) -> np.ndarray:
    """Each pixel's distance from each of the image's main colours."""
    sample = np.random.default_rng(0).choice(image.reshape(-1, 3), 5000)
    palette, _ = kmeans2(sample, labels, minit="++", seed=0)
    return np.stack([np.linalg.norm(image - colour, axis=-1) for colour in palette], -1)


def whole(costs: np.ndarray) -> np.ndarray:
    return np.rint(costs).astype(np.float32)


def scribbles(name: str, labels: int, steps: list[Shape]) -> Generator:
    """Two short strokes for each label, and no other unary costs."""

    def generate(size: float) -> Problem:
        image = scaled(getattr(data, name)(), size)
        unary = np.zeros((*image.shape[:2], labels), np.float32)
        places = np.random.default_rng(1).uniform(0.05, 0.85, (2 * labels, 2)) * image.shape[:2]
        for stroke, (y, x) in enumerate(places.astype(int)):
            box = np.s_[y : y + 4, x : x + image.shape[1] // 10]
            unary[box] = FORBIDDEN * (np.arange(labels) != stroke % labels)
        return Problem(unary, [contrast_potts(image, step, 500) for step in steps])

    return generate


def colours(name: str, labels: int, steps: list[Shape]) -> Generator:
    """Segmentation by colour, smoothed so strongly that the unary costs are weak."""

    def generate(size: float) -> Problem:
        image = scaled(getattr(data, name)(), size)
        terms = [contrast_potts(image, step, 200) for step in steps]
        return Problem(whole(palette_costs(image, labels) / 8), terms)

    return generate


def area(size: float) -> Problem:
    """Exactly a third of a small photograph is the object."""
    problem = colours("chelsea", 2, FOUR)(size / 25)
    everyone = np.zeros(problem.unary.shape[:2], int)
    costs = np.where(np.arange(everyone.size + 1) == everyone.size // 3, 0, np.inf)
    problem.terms.append(Term(hypermrf.Cardinality(costs), "segments", everyone))
    return problem


def seams(size: float) -> Problem:
    """Six overlapping shots, each a little displaced and differently exposed."""
    image, random = scaled(data.rocket(), size), np.random.default_rng(0)
    shots = [ndimage.shift(image, (*random.normal(0, 2, 2), 0), order=1) for _ in range(6)]
    vectors = whole(np.stack(shots, 2) * random.uniform(0.85, 1.15, (6, 1)))
    y, x = (np.linspace(0, 1, side)[:, None] for side in image.shape[:2])
    row, column = np.divmod(np.arange(6), 3)
    sees = (np.abs(y - row) < 0.7)[:, None] & (np.abs(x - column / 2) < 0.4)
    return Problem(whole(FORBIDDEN * ~sees), [window(hypermrf.Seam(penalty=1))], vectors=vectors)


def stereo(size: float) -> Problem:
    """Half the resolution, with 32 disparities under a truncated linear prior."""
    left, right, _ = motorcycle(size / 4)
    shifts = np.arange(32) * size**0.5
    seen = np.stack([ndimage.shift(right, (0, d), order=1, mode="nearest") for d in shifts], -1)
    costs = np.minimum(np.abs(left[..., None] - seen), 20)
    return Problem(whole(costs), [window(hypermrf.TruncatedFilter([1, -1], cap=30, scale=10))])


def flow(size: float) -> Problem:
    """A swirl of up to five pixels, among 121 displacements."""
    first = scaled(data.camera(), size / 8)
    moved = transform.swirl(first, strength=0.3, radius=len(first), mode="edge")
    steps = np.indices((11, 11)).reshape(2, -1).T - 5
    errors = np.stack([np.abs(first - np.roll(moved, step, (0, 1))) for step in steps], -1)
    costs = 4 * ndimage.uniform_filter(np.minimum(errors, 20), (3, 3, 1))
    return Problem(whole(costs), [window(hypermrf.Distance(15, cap=45))], vectors=steps)


def unwrapping(size: float) -> Problem:
    """Fringes projected on a scene. Label k adds k turns of 100 units to the phase."""
    phase = 25 * motorcycle(size / 4)[2] / size**0.5
    phase = np.rint(phase + np.random.default_rng(0).normal(0, 8, phase.shape))
    values = phase[..., None] % 100 + 100 * np.arange(10)
    prior = window(hypermrf.TruncatedFilter([1, -1], cap=np.inf))
    return Problem(np.zeros(values.shape, np.float32), [prior], values=values)


def palette(size: float) -> Problem:
    """Which of 80 colours to pay for, in order to paint 600 pixels."""
    costs = palette_costs(scaled(data.astronaut(), size / 437), 80)
    everyone = np.zeros(costs.shape[:2], int)
    return Problem(whole(costs), [Term(hypermrf.LabelCosts(400), "segments", everyone)])


def matching(size: float) -> Problem:
    """2,000 patches of one view, each given its own patch of the other."""
    left, right, truth = motorcycle(1)
    y, x = np.random.default_rng(0).integers((4, 70), (495, 735), (round(2000 * size**0.5), 2)).T
    dy, dx = np.mgrid[-3:4, -3:4].reshape(2, -1, 1)
    ours, theirs = left[y + dy, x + dx], right[y + dy, x - truth[y, x].astype(int) + dx]
    squares = (ours**2).sum(0)[:, None] + (theirs**2).sum(0) - 2 * ours.T @ theirs
    everyone = Term(hypermrf.AllDifferent(), "cliques", np.arange(len(y))[None])
    return Problem(whole(np.sqrt(np.abs(squares))), [everyone])


def restoration(size: float) -> Problem:
    """Sixteen grey levels of a noisy photograph, under a plain Potts term."""
    image = scaled(data.camera(), size)
    noisy = image + np.random.default_rng(0).normal(0, 20, image.shape)
    costs = np.minimum((noisy[..., None] - np.linspace(8, 248, 16)) ** 2 / 20, 200)
    return Problem(whole(costs), [potts(25)])
