"""Results as the messages of the soil/ and gpr/ topics."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from soil_robot.bags import cdr
from soil_robot.core.estimate import Estimate
from soil_robot.core.moisture import Moisture

if TYPE_CHECKING:
    from soil_robot.gpr.finder import Root
    from soil_robot.vision.box import SoilType, Texture

MOISTURE = "soil_robot/msg/SoilMoisture"
TEXTURE = "soil_robot/msg/SoilTexture"
SOIL_TYPE = "soil_robot/msg/SoilType"
ROOT = "soil_robot/msg/Root"
CALIBRATION = "soil_robot/msg/SiteCalibration"


def estimate_field(estimate: Estimate | None) -> Any:
    return cdr.make("soil_robot/msg/Estimate", **vars(estimate or Estimate(math.nan, math.nan, math.nan)))


def field_estimate(field: Any) -> Estimate | None:
    return None if math.isnan(field.value) else Estimate(field.value, field.low, field.high)


def encode_moisture(header: Any, source: str, depth_m: float, moisture: Moisture) -> bytes:
    classes = np.array(moisture.class_probabilities, float).reshape(-1, 2).T.copy()
    return cdr.encode(
        MOISTURE,
        header=header,
        source=source,
        basis=moisture.basis,
        depth_m=depth_m,
        water=estimate_field(moisture.water),
        class_water=classes[0],
        class_probabilities=classes[1],
        flags=moisture.flags,
        model_id=moisture.model_id,
        calibration_id=moisture.calibration_id,
    )


def encode_texture(header: Any, texture: Texture) -> bytes:
    fractions = {name: estimate_field(getattr(texture, name)) for name in ("sand", "silt", "clay", "gravel")}
    marks = {"flags": texture.flags, "model_id": texture.model_id}
    return cdr.encode(TEXTURE, header=header, usda_class=texture.usda_class or "", **fractions, **marks)


def encode_soil_type(header: Any, kind: SoilType) -> bytes:
    return cdr.encode(
        SOIL_TYPE,
        header=header,
        soil_type=kind.soil_type or "",
        labels=list(kind.probabilities),
        probabilities=np.array(list(kind.probabilities.values()), float),
        flags=kind.flags,
        model_id=kind.model_id,
    )


def encode_root(root: Root) -> bytes:
    return cdr.encode(
        ROOT,
        header=cdr.header(root.stamp_ns, "gpr"),
        sequence=root.sequence,
        x_m=root.x_m,
        depth_m=estimate_field(root.depth_m),
        radius_m=estimate_field(root.radius_m),
        flags=root.flags,
        model_id=root.model_id,
    )
