"""The node table, which survey.launch.py and `soil-robot survey` both start from."""

from dataclasses import dataclass
from typing import Literal

from soil_robot.bags.topics import Sensor
from soil_robot.ros import parameters as p

Role = Literal["drivers", "estimators", "recorder"]


@dataclass(frozen=True)
class Entry:
    node_class: str
    """As MODULE.CLASS in this package."""
    parameters: type[p.NodeParameters]
    role: Role
    sensor: Sensor | None = None
    sends_frames: bool = False


NODES = {
    "probe_driver": Entry("probe_driver.ProbeDriver", p.ProbeDriverParameters, "drivers", "probe"),
    "borehole_camera": Entry(
        "camera_driver.CameraDriver", p.CameraParameters, "drivers", "borehole", sends_frames=True
    ),
    "box_camera": Entry(
        "camera_driver.CameraDriver", p.CameraParameters, "drivers", "box", sends_frames=True
    ),
    "radar_driver": Entry("radar_driver.RadarDriver", p.RadarDriverParameters, "drivers", "gpr"),
    "bag_player": Entry("bag_player.BagPlayer", p.BagPlayerParameters, "drivers", sends_frames=True),
    "simulator": Entry("simulator.Simulator", p.SimulatorParameters, "drivers"),
    "probe_estimator": Entry("probe_estimator.ProbeEstimator", p.SharedParameters, "estimators", "probe"),
    "borehole_estimator": Entry(
        "camera_estimators.BoreholeEstimator", p.SharedParameters, "estimators", "borehole"
    ),
    "box_estimator": Entry("camera_estimators.BoxEstimator", p.BoxEstimatorParameters, "estimators", "box"),
    "root_estimator": Entry("root_estimator.RootEstimator", p.SharedParameters, "estimators", "gpr"),
    "recorder": Entry("recorder.Recorder", p.RecorderParameters, "recorder"),
    "live_page": Entry("live_page.LivePage", p.LivePageParameters, "recorder"),
}

DRIVER_OF = {entry.sensor: name for name, entry in NODES.items() if entry.role == "drivers" and entry.sensor}
