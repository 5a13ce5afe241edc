"""The camera models: `observe` a frame once, then `estimate` from the observation as often as needed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from soil_robot.core.bundle import Bundle, Task
from soil_robot.core.errors import InputError
from soil_robot.core.estimate import Z90, Estimate
from soil_robot.core.moisture import Basis, Moisture
from soil_robot.core.network import Network
from soil_robot.core.resources import Methods, shipped_model
from soil_robot.vision.anchors import Anchors
from soil_robot.vision.checks import Limits
from soil_robot.vision.colour import Patch
from soil_robot.vision.curves import Curves, Floats, Reading
from soil_robot.vision.flags import VisionFlag
from soil_robot.vision.heads import from_logit, softmax
from soil_robot.vision.images import Frame
from soil_robot.vision.memory import Memory
from soil_robot.vision.observer import Block, Observation, Observer
from soil_robot.vision.usda import usda_class
from soil_robot.vision.view import Framing

TYPICAL_BULK_DENSITY_G_CM3 = 1.35
"""Only stretches curves by mass to a first guess by volume. The anchors set the values."""
MOST_MISFIT_SD = 4.5


class Settings(BaseModel, frozen=True):
    """The `settings` of a camera bundle's manifest. Its `preprocessing` is a Framing."""

    features_version: Literal[1] = 1
    network: str
    shared_embedding: str = ""
    """The id of the shipped bundle that holds the network; empty where this bundle holds it."""
    head: Literal["kernel", "network", "forest"]
    blocks: list[Block]
    limits: Limits
    half_widths: dict[str, float] = {}
    guessed: list[str] = []
    basis: Basis = "mass"
    class_water: list[float] = []


@dataclass(frozen=True)
class Texture:
    """Sand, silt and clay are shares of the fine earth, and gravel of the whole sample."""

    sand: Estimate | None = None
    silt: Estimate | None = None
    clay: Estimate | None = None
    gravel: Estimate | None = None
    usda_class: str = ""
    flags: tuple[str, ...] = ()
    model_id: str = ""


@dataclass(frozen=True)
class SoilType:
    soil_type: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    model_id: str = ""


@cache
def _shipped_network(name: str, provider: str) -> tuple[str, Network]:
    """With its bundle's id. The models of one process share it."""
    bundle = Bundle(shipped_model("embedding"), "embedding", provider=provider)
    return bundle.id, bundle.network(name)


class Model:
    def __init__(self, bundle: Bundle, provider: str = "") -> None:
        self.id, self.manifest = bundle.id, bundle.manifest
        try:
            self._settings = settings = Settings.model_validate(self.manifest.settings)
            framing = Framing.model_validate(self.manifest.preprocessing)
        except ValidationError as error:
            first = error.errors()[0]
            raise bundle.error(f"its setting {first['loc']} is wrong: {first['msg']}") from error
        if settings.shared_embedding:
            shipped_id, network = _shipped_network(settings.network, provider)
            if shipped_id != settings.shared_embedding:
                raise bundle.error(f"it needs embedding {settings.shared_embedding}, not {shipped_id}")
        else:
            network = bundle.network(settings.network)
        forest = bundle.network("forest") if settings.head == "forest" else None
        self._observer = Observer(self.manifest.task, framing, network, forest, settings.limits)
        self._memory = Memory.load(bundle, settings.blocks)
        self._weights = bundle.array("weights") if settings.head == "kernel" else None
        try:
            side = framing.short_side_px
            trial = self._observer.describe(np.zeros((side, side, 3), np.uint8), None)
            self._memory.knows(trial)
            self._answer(trial)
        except (ValueError, LookupError, TypeError) as error:
            raise bundle.error(f"its manifest and its arrays do not fit together ({error!r})") from error

    def observe(
        self, rgb: Frame, *, grey_patch: Patch | None = None, px_per_mm: float | None = None
    ) -> Observation:
        return self._observer.observe(rgb, grey_patch, px_per_mm)

    def glance(self, rgb: Frame, *, grey_patch: Patch | None = None) -> Observation:
        """For a frame that is estimated at once. An anchored or refused one then never runs the network."""
        return self._observer.glance(rgb, grey_patch)

    def _answer(self, seen: Observation) -> object:
        raise NotImplementedError

    def _refusal(self, seen: Observation, simulated: bool) -> tuple[str, ...]:
        if seen.flags:
            return seen.flags
        if self.manifest.simulated and not simulated:
            return (VisionFlag.NEEDS_SITE,)
        return () if self._memory.knows(seen) else (VisionFlag.UNFAMILIAR,)

    def _scores(self, seen: Observation) -> Floats:
        if self._weights is None:
            return seen.prediction.astype(float)
        return np.asarray(self._memory.similarities(seen) @ self._weights[:-1] + self._weights[-1])

    def _interval(self, name: str, value: float) -> tuple[Estimate, bool]:
        """Widened by any distance beyond the labels' range; also says whether that distance matters."""
        least, most = self.manifest.valid_range[name]
        beyond, width = max(least - value, value - most, 0), self._settings.half_widths[name]
        return Estimate(value, value - width - beyond, value + width + beyond), beyond > width / 2


class _Fitted:
    """What one set of anchors says, worked out once for all frames."""

    def __init__(self, curves: Curves, anchors: Anchors) -> None:
        water = np.array([point.water for point in anchors.points])
        self.anchors_id, self.driest, self.wettest = anchors.id, float(water.min()), float(water.max())
        self.reading = Reading(curves, np.array([point.cues for point in anchors.points]), water)
        self.probe_error = Z90 * math.sqrt(np.mean([point.sd**2 for point in anchors.points]))


class MoistureModel(Model):
    def __init__(self, bundle: Bundle, provider: str = "") -> None:
        super().__init__(bundle, provider)
        stretch = TYPICAL_BULK_DENSITY_G_CM3 if self._settings.basis == "mass" else 1
        water, cues, noise = (
            bundle.array(f"curves.{name}").astype(float) for name in ("water", "cues", "noise")
        )
        self._curves = Curves(np.minimum(stretch * water, 1), cues, noise)
        self._fitted: _Fitted | None = None

    def calibrate(self, observations: Sequence[Observation], waters: Sequence[Estimate]) -> Anchors:
        """`waters` are by volume. Spoiled frames are left out, so the anchors may be empty."""
        pairs = zip(observations, waters, strict=True)
        classes = self._settings.class_water
        return Anchors.of(
            self.id, [(anchor_cues(seen, classes), water) for seen, water in pairs if not seen.flags]
        )

    def estimate(
        self, observation: Observation, *, simulated: bool, anchors: Anchors | None = None
    ) -> Moisture:
        flags: tuple[str, ...] = ()
        if anchors and not observation.flags:
            if anchored := self._anchored(observation, anchors):
                return anchored
            flags = (VisionFlag.UNLIKE_ANCHORS,)
        if refusal := self._refusal(observation, simulated):
            return Moisture(None, "volume" if anchors else self._settings.basis, refusal + flags, self.id)
        result = self._answer(observation)
        return replace(result, flags=result.flags + flags)

    def _answer(self, seen: Observation) -> Moisture:
        scores, classes = self._scores(seen), self._settings.class_water
        water, beyond = self._interval("moisture", float(scores @ classes if classes else scores[0]))
        flags = (VisionFlag.GUESS,) * bool(self._settings.guessed) + (VisionFlag.BEYOND_FIT,) * bool(beyond)
        basis = self._settings.basis
        water = water.clipped(0, 1 if basis == "volume" else math.inf)
        return Moisture(water, basis, flags, self.id, "", self._probabilities(seen))

    def _probabilities(self, seen: Observation) -> tuple[tuple[float, float], ...]:
        return tuple(zip(self._settings.class_water, seen.prediction.tolist(), strict=True))

    def _anchored(self, seen: Observation, anchors: Anchors) -> Moisture | None:
        if anchors.model_id != self.id:
            raise InputError(f"the camera anchors are for model {anchors.model_id}, not {self.id}")
        if (fitted := self._fitted) is None or fitted.anchors_id != anchors.id:
            self._fitted = fitted = _Fitted(self._curves, anchors)
        own, misfit = fitted.reading.read(anchor_cues(seen, self._settings.class_water))
        if misfit > MOST_MISFIT_SD:
            return None
        # The probe's error is mostly its calibration's, shared by all anchors, so it is added whole.
        below, above = (math.hypot(side - own.value, fitted.probe_error) for side in (own.low, own.high))
        estimate = Estimate(own.value, own.value - below, own.value + above).clipped(0, 1)
        beyond = not fitted.driest - 0.03 <= own.value <= fitted.wettest + 0.03
        flags = (VisionFlag.BEYOND_FIT,) * beyond
        return Moisture(estimate, "volume", flags, self.id, anchors.id, self._probabilities(seen))


def anchor_cues(seen: Observation, class_water: Sequence[float]) -> Floats:
    """For a classifier, its own water content stands in for brightness, on a like scale."""
    cues = seen.cues.astype(float)
    if class_water:
        cues[0] = -3 * seen.prediction @ np.array(class_water)
    return cues


class TextureModel(Model):
    def estimate(self, observation: Observation, *, simulated: bool) -> Texture:
        refusal = self._refusal(observation, simulated)
        return Texture(flags=refusal, model_id=self.id) if refusal else self._answer(observation)

    def _answer(self, seen: Observation) -> Texture:
        scores, labels = self._scores(seen), self.manifest.labels
        shares = dict(
            zip(labels, (scores if self._weights is None else from_logit(scores)).tolist(), strict=True)
        )
        shares.setdefault("silt", max(1 - shares["sand"] - shares["clay"], 0))
        total = shares["sand"] + shares["silt"] + shares["clay"]
        found = {
            name: self._interval(name, share / (1 if name == "gravel" else total))
            for name, share in shares.items()
        }
        values = {name: estimate.clipped(0, 1) for name, (estimate, _) in found.items()}
        guessed = self._settings.guessed
        flags = (
            [VisionFlag.GUESS]
            if guessed == labels
            else [VisionFlag(f"{name}_is_a_guess") for name in guessed]
        )
        flags += [VisionFlag.BEYOND_FIT] * any(beyond for _, beyond in found.values())
        sand, silt, clay = values["sand"], values["silt"], values["clay"]
        name = usda_class(sand.value, silt.value, clay.value)
        return Texture(sand, silt, clay, values.get("gravel"), name, tuple(flags), self.id)


class SoilTypeModel(Model):
    def estimate(self, observation: Observation, *, simulated: bool) -> SoilType:
        refusal = self._refusal(observation, simulated)
        return SoilType(flags=refusal, model_id=self.id) if refusal else self._answer(observation)

    def _answer(self, seen: Observation) -> SoilType:
        scores, labels = self._scores(seen), self.manifest.labels
        shares = scores / scores.sum() if self._weights is None else softmax(scores)
        flags = (VisionFlag.GUESS,) * bool(self._settings.guessed)
        return SoilType(
            labels[shares.argmax()], dict(zip(labels, shares.tolist(), strict=True)), flags, self.id
        )


M = TypeVar("M", bound=Model)


def _load(kind: type[M], task: Task, path: Path | None, shipped: str, provider: str) -> M:
    return kind(Bundle(path or shipped_model(shipped), task, provider=provider), provider)


def load_moisture(bundle: Path | None, methods: Methods = "default", provider: str = "") -> MoistureModel:
    return _load(
        MoistureModel, "moisture", bundle, "cdan-vit" if methods == "published" else "moisture", provider
    )


def load_texture(bundle: Path | None, methods: Methods = "default", provider: str = "") -> TextureModel:
    return _load(TextureModel, "texture", bundle, "cnn-rf" if methods == "published" else "texture", provider)


def load_soil_type(bundle: Path | None, methods: Methods = "default", provider: str = "") -> SoilTypeModel:
    """ResNet50-SeLU is too large to ship, so both sets of methods have the same shipped bundle."""
    return _load(SoilTypeModel, "soil_type", bundle, "soil-type", provider)


def load_model(path: Path, provider: str = "") -> MoistureModel | TextureModel | SoilTypeModel:
    bundle = Bundle(path, "moisture", "texture", "soil_type", provider=provider)
    if bundle.manifest.task == "moisture":
        return MoistureModel(bundle, provider)
    return (TextureModel if bundle.manifest.task == "texture" else SoilTypeModel)(bundle, provider)
