"""The costly step, the same for fitting and for use: from a frame to its checks and features."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np

from soil_robot.core.bundle import Task
from soil_robot.core.errors import InputError
from soil_robot.core.network import Network
from soil_robot.vision import features
from soil_robot.vision.checks import Limits, Quality, quality_of
from soil_robot.vision.colour import Patch, apply_gains, grey_gains
from soil_robot.vision.designed import designed_features
from soil_robot.vision.features import Vector
from soil_robot.vision.flags import VisionFlag
from soil_robot.vision.images import Frame
from soil_robot.vision.view import Framing, network_input, view_of

Block = Literal["embedding", "colour", "palette", "contrast", "shape"]


def _none() -> Vector:
    return np.empty(0, np.float32)


@dataclass(frozen=True)
class Observation:
    """All that a model needs of a frame. A spoiled frame has `flags`, and no features."""

    flags: tuple[str, ...] = ()
    quality: Quality | None = None
    blocks: Mapping[Block, Vector] = field(default_factory=dict)
    cues: Vector = field(default_factory=_none)
    """What anchors calibrate."""
    prediction: Vector = field(default_factory=_none)
    """A published method's own output."""


@dataclass(frozen=True)
class Observer:
    task: Task
    framing: Framing
    network: Network
    """Takes `frames`; gives an embedding and, if it is a published classifier, class probabilities."""
    forest: Network | None = None
    limits: Limits = field(default_factory=Limits)

    def observe(
        self, rgb: Frame, grey_patch: Patch | None = None, px_per_mm: float | None = None
    ) -> Observation:
        return _completed(self.glance(rgb, grey_patch, px_per_mm))

    def glance(
        self, rgb: Frame, grey_patch: Patch | None = None, px_per_mm: float | None = None
    ) -> Observation:
        """Puts off the blocks until one is asked for. It holds the view meanwhile, so do not keep it."""
        view, quality, flags = checked_view(rgb, self.framing, self.limits, grey_patch, px_per_mm)
        return Observation(flags, quality) if view is None else self._begin(view, quality)

    def describe(self, view: Frame, quality: Quality | None) -> Observation:
        return _completed(self._begin(view, quality))

    def _begin(self, view: Frame, quality: Quality | None) -> Observation:
        cues = features.wetness_cues(view) if self.task == "moisture" else _none()
        if self.forest or self.network.outputs > 1:
            embedding, prediction = self._run(view)
            return Observation((), quality, self._blocks(view, embedding), cues, prediction)
        return Observation((), quality, _Later(lambda: self._blocks(view, self._run(view)[0])), cues)

    def _run(self, view: Frame) -> tuple[Vector, Vector]:
        """The embedding, and the prediction if there is one."""
        pixels = network_input(view, self.framing)
        embedding, *predictions = (output[0] for output in self.network.run({"frames": pixels[None]}))
        if self.forest:
            joined = np.concatenate([designed_features(pixels), embedding])
            return embedding, self.forest.run({"features": joined[None]})[0][0]
        return embedding, predictions[0] if predictions else _none()

    def _blocks(self, view: Frame, embedding: Vector) -> dict[Block, Vector]:
        contrast, shape = features.grain(view)
        blocks: dict[Block, Vector] = {
            "embedding": embedding,
            "colour": features.colour(view),
            "contrast": contrast,
            "shape": shape,
        }
        if self.task == "soil_type":
            blocks["palette"] = features.palette(view)
        return blocks


class _Later(Mapping[Block, Vector]):
    def __init__(self, compute: Callable[[], dict[Block, Vector]]) -> None:
        self._blocks = cache(compute)

    def __getitem__(self, block: Block) -> Vector:
        return self._blocks()[block]

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks())

    def __len__(self) -> int:
        return len(self._blocks())


def _completed(seen: Observation) -> Observation:
    return replace(seen, blocks=dict(seen.blocks))


def checked_view(
    rgb: Frame,
    framing: Framing,
    limits: Limits,
    grey_patch: Patch | None = None,
    px_per_mm: float | None = None,
) -> tuple[Frame | None, Quality | None, tuple[str, ...]]:
    """The colour-corrected view, or None and the reason."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise InputError(f"a frame must be 8-bit RGB, not {rgb.dtype} of shape {rgb.shape}")
    patch = grey_patch or framing.grey_patch
    view = view_of(rgb, framing, patch, px_per_mm)
    if view is None:
        return None, None, (VisionFlag.TOO_SMALL,)
    quality = quality_of(view, rgb)
    if flags := limits.flags(quality):
        return None, quality, flags
    if not patch:
        return view, quality, ()
    gains = grey_gains(rgb, patch)
    if gains is None:
        return None, quality, (VisionFlag.GREY_PATCH,)
    return apply_gains(view, gains), quality, ()
