"""For each camera task: the network, the view and the weight of each feature that `fit` uses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from soil_robot.vision.heads import Floats
from soil_robot.vision.images import Frame
from soil_robot.vision.observer import Block
from soil_robot.vision.view import SAME_SCALE, Framing

CameraTask = Literal["moisture", "texture", "soil_type"]


@dataclass(frozen=True)
class Preset:
    network: str
    framing: Framing
    weights: dict[Block, float]


PRESETS: dict[CameraTask, Preset] = {
    "moisture": Preset(
        "mobilenet",
        Framing(short_side_px=144, aspect=4 / 3, input_px=64, square_input=True, most_enlargement=1.5),
        {"embedding": 0.3, "colour": 1, "contrast": 0.3, "shape": 0.3},
    ),
    "texture": Preset(
        "mobilenet",
        Framing(short_side_px=640, aspect=1.5, input_px=320),
        {"embedding": 0.02, "colour": 0.3, "contrast": 1, "shape": 0.001},
    ),
    "soil_type": Preset(
        "vit",
        Framing(short_side_px=192, aspect=2, input_px=160, square_input=True, most_enlargement=3),
        {"embedding": 1, "colour": 0.3, "palette": 0.7, "contrast": 0.05, "shape": 0.05},
    ),
}


MANY_GROUPS = 40
MANY_TEXTURES: dict[Block, float] = {"embedding": 0.4, "colour": 0.15, "contrast": 1, "shape": 0.4}
"""A few samples support only a few features. With many, the embedding and grain shape help too."""


def weights_for(task: CameraTask, groups: int) -> dict[Block, float]:
    return MANY_TEXTURES if task == "texture" and groups >= MANY_GROUPS else PRESETS[task].weights


def framing_for(task: CameraTask, first: Frame, px_per_mm: Floats) -> Framing:
    """The first photograph's field of view, at a scale that every photograph can give."""
    framing, short = PRESETS[task].framing, min(first.shape[:2])
    if task == "soil_type":
        return framing
    scale = min(1, framing.short_side_px / short)
    if known := px_per_mm[0] > 0:
        coarsest = np.nanmin(px_per_mm) / px_per_mm[0]
        scale = min(scale, 1 if coarsest > 1 - SAME_SCALE else coarsest)
    side = max(round(short * scale), 64)
    sizes = {"short_side_px": side, "input_px": min(side, framing.input_px)}
    return framing.model_copy(update={**sizes, "px_per_mm": float(px_per_mm[0] * scale) if known else None})
