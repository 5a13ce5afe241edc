"""Water content from a borehole frame: by the probe's anchors where they fit, or else by the bundle."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from soil_robot.core.bundle import Bundle
from soil_robot.core.errors import InputError
from soil_robot.core.estimate import Z90, Estimate
from soil_robot.core.moisture import Moisture
from soil_robot.vision.anchors import Anchors
from soil_robot.vision.base import Model
from soil_robot.vision.curves import Curves, Floats, Reading
from soil_robot.vision.flags import VisionFlag
from soil_robot.vision.observer import Observation

TYPICAL_BULK_DENSITY_G_CM3 = 1.35
"""Only stretches curves by mass to a first guess by volume. The anchors set the values."""
MOST_MISFIT_SD = 4.5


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
        classes = self._settings.class_water
        return tuple(zip(classes, seen.prediction.tolist(), strict=True)) if classes else ()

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
