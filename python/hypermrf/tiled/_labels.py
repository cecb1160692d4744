"""A tile's labels, which are all that it keeps between rounds, in as few bits as they need."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .._arrays import narrow_integers
from ._block import Block, join
from ._grid import Box


@dataclass(frozen=True)
class Labels:
    """`planes[k]` has bit `k` of each label, packed along the last axis."""

    box: Box
    planes: NDArray[np.uint8]

    def __sizeof__(self) -> int:
        return self.planes.nbytes


def pack(box: Box, labels: NDArray[Any]) -> Labels:
    greatest = int(labels.max(initial=1))
    narrow = labels.astype(np.min_scalar_type(greatest), copy=False)
    planes = [np.packbits(narrow & (1 << bit), axis=-1) for bit in range(greatest.bit_length())]
    return Labels(box, np.stack(planes))


def unpack(labels: Labels, box: Box) -> Block:
    """The part in `box`, as the array `"labels"`. A thin part takes little time."""
    box = box.meet(labels.box)
    *leading, last = box.within(labels.box)
    packed = labels.planes[(slice(None), *leading, slice(last.start // 8, -(-last.stop // 8)))]
    bits = np.unpackbits(packed, axis=-1)[..., last.start % 8 :][..., : box.shape[-1]]
    part = np.zeros(box.shape, np.min_scalar_type(2 ** len(bits) - 1))
    for bit, plane in enumerate(bits):
        part |= plane.astype(part.dtype, copy=False) << bit
    return Block(box, {"labels": part})


def load_labels(box: Box, name: str, given: NDArray[Any], label_count: int) -> Labels:
    labels = narrow_integers(name, given)
    wrong = labels[(labels < 0) | (labels >= label_count)]
    if wrong.size:
        raise ValueError(f"{name}: {wrong[0]} is out of range (among the nodes {box})")
    return pack(box, labels)


def paste(labels: Labels, box: Box, *patches: Block) -> Labels:
    return pack(box, join(box, unpack(labels, box), *patches)["labels"])


def digest(labels: Labels) -> int:
    return crc32(np.ascontiguousarray(labels.planes).data)


def export(labels: Labels, box: Box, expected: int) -> NDArray[np.int32]:
    """A chunk of the result, which must be the one whose energy was reported."""
    if digest(labels) != expected:
        raise RuntimeError(
            f"the labels of the nodes {box} were lost with a worker and came out differently when "
            "computed again, since the solve had a time limit or its inputs have changed"
        )
    return unpack(labels, box)["labels"].astype(np.int32)
