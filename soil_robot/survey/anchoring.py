"""What the probe teaches the other sensors: the borehole camera's anchors, and the radar's velocity."""

from dataclasses import replace
from statistics import fmean
from typing import TypeVar

from soil_robot.core.estimate import Estimate
from soil_robot.core.moisture import Moisture
from soil_robot.probe.flags import RETAKE
from soil_robot.probe.physics import soil_permittivity
from soil_robot.survey.flags import SurveyFlag
from soil_robot.survey.ledger import Ledger
from soil_robot.survey.records import BoreholeResult, MoistureResult, ProbeResult, Result
from soil_robot.vision.anchors import Anchors
from soil_robot.vision.moisture import MoistureModel
from soil_robot.vision.observer import Observation

M = TypeVar("M", bound=MoistureResult)

SAME_DEPTH_M = 0.03
RADAR_DEPTH_M = 0.6
"""Probe readings down to this depth set the radar's velocity."""
REFIT_GROWTH = 1.1
"""Every frame is estimated again when the anchors have grown this much, so the total work stays linear."""


def with_moisture(result: M, moisture: Moisture) -> M:
    return replace(
        result,
        water=moisture.water,
        basis=moisture.basis,
        flags=tuple(dict.fromkeys((*moisture.flags, *result.flags))),
        model_id=moisture.model_id,
        calibration_id=moisture.calibration_id,
    )


def radar_permittivity(ledger: Ledger, station_id: str) -> Estimate | None:
    waters = [
        water for depth_m, water in _probe_waters(ledger, station_id) if (depth_m or 0) <= RADAR_DEPTH_M
    ]
    if not waters:
        return None
    # A root's depth is not yet known, so the interval spans every layer's.
    low, high = min(water.low for water in waters), max(water.high for water in waters)
    return soil_permittivity(Estimate(fmean(water.value for water in waters), low, high))


class Anchoring:
    """Keeps what the model saw in each station's frames, so that they can be estimated again."""

    def __init__(self, model: MoistureModel, simulated: bool) -> None:
        self.model = model
        self.anchors: Anchors | None = None
        self.seen: dict[str, Observation] = {}
        """By the key of its result."""
        self._simulated = simulated
        self._pairs: dict[str, list[tuple[Observation, Estimate]]] = {}
        self._fitted = 0

    def estimate(self, observation: Observation) -> Moisture:
        return self.model.estimate(observation, simulated=self._simulated, anchors=self.anchors)

    def close_station(self, ledger: Ledger, station_id: str) -> None:
        self._pair(ledger, station_id)
        if sum(map(len, self._pairs.values())) > REFIT_GROWTH * self._fitted:
            self._refit(ledger)

    def finish(self, ledger: Ledger) -> None:
        for station_id in ledger.station_ids():
            self._pair(ledger, station_id)
        self._refit(ledger)

    def _pair(self, ledger: Ledger, station_id: str) -> None:
        waters = {
            depth_m: water for depth_m, water in _probe_waters(ledger, station_id) if depth_m is not None
        }
        self._pairs[station_id] = pairs = []
        for frame in ledger.standing(BoreholeResult, station_id):
            seen, at_m = self.seen.get(frame.key), frame.depth_m
            if waters and seen and not seen.flags and at_m is not None:
                gap_m, nearest_m = min((abs(depth_m - at_m), depth_m) for depth_m in waters)
                if gap_m <= SAME_DEPTH_M:
                    pairs.append((seen, waters[nearest_m]))

    def _refit(self, ledger: Ledger) -> None:
        pairs = [pair for pairs in self._pairs.values() for pair in pairs]
        anchors = (
            self.model.calibrate([seen for seen, _ in pairs], [water for _, water in pairs])
            if pairs
            else None
        )
        self.anchors, self._fitted = anchors, len(pairs)
        ledger.revise(self._estimated_again)

    def _estimated_again(self, result: Result) -> Result | None:
        if not isinstance(result, BoreholeResult) or result.key not in self.seen:
            return None
        kept = tuple(flag for flag in result.flags if flag == SurveyFlag.NO_FIX)
        return with_moisture(replace(result, flags=kept), self.estimate(self.seen[result.key]))


def _probe_waters(ledger: Ledger, station_id: str) -> list[tuple[float | None, Estimate]]:
    results = ledger.standing(ProbeResult, station_id)
    return [(each.depth_m, each.water) for each in results if each.water and RETAKE.isdisjoint(each.flags)]
