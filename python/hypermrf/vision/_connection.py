"""Which regions of a labelling hang together with a scribble."""

import numpy as np
from skimage import measure

from ._images import Floats, Integers, Mask, Picture

UNMARKED = -1
# Colours are looked up in a table with this many levels a channel.
LEVELS = 32


def attached(labels: Integers, seeds: Integers) -> Integers:
    """Hands each region that touches no scribble to the neighbour with the longest border."""
    regions, is_attached = _regions(labels, seeds)
    if is_attached.all():
        return labels
    rows, columns = np.nonzero(~is_attached[regions])
    places = [
        ((rows + y).clip(0, len(labels) - 1), (columns + x).clip(0, labels.shape[1] - 1))
        for y, x in [(0, 1), (0, -1), (1, 0), (-1, 0)]
    ]
    orphans = regions[rows, columns]
    own, others = np.tile(orphans, 4), np.concatenate([regions[place] for place in places])
    heirs = np.zeros(len(is_attached), labels.dtype)
    heirs[others] = np.concatenate([labels[place] for place in places])
    keys = (own * len(heirs) + others)[own != others]
    keys, lengths = np.unique(keys, return_counts=True)
    own, others = np.divmod(keys[np.argsort(-lengths, kind="stable")], len(heirs))
    while (is_open := ~is_attached[own] & is_attached[others]).any():
        settled, longest = np.unique(own[is_open], return_index=True)
        heirs[settled], is_attached[settled] = heirs[others[is_open][longest]], True
    labels = labels.copy()
    labels[rows, columns] = heirs[orphans]
    return labels


def grown(labels: Integers, claims: Integers, seeds: Integers) -> Integers:
    """Grants the claims that reach a scribble through each other and their class's regions."""
    claimed = np.where((claims == UNMARKED) | (seeds != UNMARKED), labels, claims)
    regions, is_attached = _regions(claimed, seeds)
    return np.where(is_attached[regions], claimed, labels)


def palette(channels: int) -> Floats:
    """The colour of each entry of a table."""
    return (np.indices([LEVELS] * channels, np.float32).reshape(channels, -1).T + 0.5) / LEVELS


def looked_up(table: Integers, picture: Picture) -> Integers:
    """Each pixel's entry. A few rows at a time stay in the cache."""
    found = np.empty(picture.pixels.shape[:2], table.dtype)
    rows = 1 + 2**15 // picture.pixels.shape[1]
    for top in range(0, len(found), rows):
        levels = (picture[top : top + rows] * LEVELS).clip(0, LEVELS - 1).astype(np.int16)
        index = levels[..., 0]
        for channel in range(1, levels.shape[2]):
            index = index * LEVELS + levels[..., channel]
        found[top : top + rows] = table.take(index)
    return found


def _regions(labels: Integers, seeds: Integers) -> tuple[Integers, Mask]:
    """Each pixel's region, and whether each region holds a scribble."""
    regions, count = measure.label(labels, UNMARKED, return_num=True, connectivity=2)
    is_attached = np.zeros(count + 1, bool)
    is_attached[0] = is_attached[regions[seeds != UNMARKED]] = True
    return regions, is_attached
