"""Draws the README's picture: a rough mask, before and after `vision.refine`.

python examples/refine.py docs/refine.jpg
"""

import sys

import numpy as np
from PIL import Image
from skimage import data

from hypermrf import vision

photo, _, disparity = data.stereo_motorcycle()
cells = np.nan_to_num(disparity[6::12, 6::12], posinf=0)
rough = cells > np.maximum(30, np.quantile(cells, 0.25, axis=1, keepdims=True) + 3)
labels = vision.refine(photo, rough, channel_axis=None)

blocks = np.array(Image.fromarray(rough).resize(labels.shape[::-1]))
panels = [np.where(mask[..., None], photo, 255 - (255 - photo) // 5) for mask in (blocks, labels)]
Image.fromarray(np.hstack([panel[60:480, 70:720] for panel in panels])).save(
    sys.argv[1], quality=80
)
