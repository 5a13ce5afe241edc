"""What the camera benchmarks share."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import markdown_table
from benchmarks.vision_spoil import not_soil, spoiled
from soil_robot.core.bundle import Array
from soil_robot.vision.fit import CameraTask, fit
from soil_robot.vision.flags import RETAKE
from soil_robot.vision.images import Frame
from soil_robot.vision.labels import Photographs, frames_of
from soil_robot.vision.models import load_model


def fitted(
    task: CameraTask, frames: Iterable[Frame], labels: Sequence[Any], groups: Sequence[Any], **options: Any
) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        fit(task, frames, labels, groups, Path(scratch, "bundle"), **options)
        return load_model(Path(scratch, "bundle"))


def is_retake(result: Any) -> bool:
    return not RETAKE.isdisjoint(result.flags)


class Refusals:
    """Counts how often each kind of frame is refused."""

    def __init__(self) -> None:
        self._refused: dict[str, list[bool]] = defaultdict(list)

    def count(self, kind: str, refused: bool) -> None:
        self._refused[kind].append(refused)

    def try_bad_frames(self, model: Any, good: Sequence[Frame], **options: Any) -> None:
        cases = [case for rgb in good for case in spoiled(rgb).items()]
        for kind, rgb in cases + [("not soil", rgb) for rgb in not_soil(good[0])]:
            self.count(kind, is_retake(model.estimate(model.observe(rgb), **options)))

    def __str__(self) -> str:
        cells = [f"{np.mean(each):.1%} of {len(each)}" for each in self._refused.values()]
        return markdown_table(["Frames", *self._refused], [["Refused", *cells]])


def held_out(
    task: CameraTask, table: Photographs, folds: list[Array], refusals: Refusals, spoil_every: int
) -> Iterator[tuple[int, Any]]:
    """Each photograph's row and result, from a model that was fitted without its fold."""
    for test in folds:
        training = ((table.files[i], table.labels[i], table.groups[i]) for i in np.flatnonzero(~test))
        files, labels, groups = zip(*training, strict=True)
        model, rows = fitted(task, frames_of(files), labels, groups), np.flatnonzero(test).tolist()
        frames = list(frames_of([table.files[row] for row in rows]))
        for row, rgb in zip(rows, frames, strict=True):
            result = model.estimate(model.observe(rgb), simulated=False)
            refusals.count("good", is_retake(result))
            yield row, result
        refusals.try_bad_frames(model, frames[::spoil_every], simulated=False)
