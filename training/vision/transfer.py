"""The CDAN paper's two studies: backbones within one soil, and transfer between soils."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from soil_robot.core.errors import InputError
from training.vision.cdan import Trained, framing, train_cdan
from training.vision.data import Views
from training.vision.loop import Run, leads
from training.vision.reports import plot_histories, write_table
from training.vision.simulated import LOESS, loess_scenes

Soils = Mapping[str, tuple[Views, Views]]
"""Each soil's training and test parts."""

TEST_SHARE = 0.2
CONVOLUTIONAL_RATE = 5
"""Convolutional backbones want a learning rate this many times a transformer's."""


def simulated_soils(images: int, side_px: int) -> Soils:
    return {
        name: Views.from_scenes(
            "moisture", framing(side_px), loess_scenes(name, images), by_soil=False
        ).split(TEST_SHARE)
        for name in LOESS
    }


def unadapted(name: str, soils: Soils, run: Run, pretrained: bool = True) -> dict[str, Trained]:
    run = _suited(run, name)
    return {
        soil: train_cdan(name, fit, None, test, run.part(f"{name}/{soil}"), pretrained)
        for soil, (fit, test) in soils.items()
    }


def adapted(name: str, soils: Soils, run: Run, pretrained: bool = True) -> Iterator[tuple[str, str, Trained]]:
    run = _suited(run, name)
    for source, target in permutations(soils, 2):
        part = run.part(f"{name}/{source}-to-{target}")
        yield source, target, train_cdan(name, soils[source][0], *soils[target], part, pretrained)


def compare_backbones(names: Sequence[str], soils: Soils, run: Run, pretrained: bool = True) -> None:
    """Also scores each backbone on the other soils, with no adaptation."""
    within, across = [], []
    histories: dict[str, list[tuple[float, float]]] = {}
    tasks = list(permutations(soils, 2))
    for name in names:
        try:
            models = unadapted(name, soils, run, pretrained)
        except InputError as error:
            print(f"Left out {name}: {error}")
            continue
        histories |= {f"{name.split('.')[0]} {soil}": model.history for soil, model in models.items()}
        within.append(_row(name, [model.history[-1][1] for model in models.values()]))
        across.append(_row(name, [models[source].accuracy(soils[target][1]) for source, target in tasks]))
    if not within:
        raise InputError("none of the backbones could be trained")
    if leads():
        write_table(run.work / "backbones.md", ["Accuracy within a soil, %", *soils, "mean"], within)
        write_table(
            run.work / "unadapted.md", ["Accuracy unadapted, %", *map(" to ".join, tasks), "mean"], across
        )
        plot_histories(run.work / "backbones.png", histories, "test accuracy")


def compare_transfer(name: str, soils: Soils, run: Run, pretrained: bool = True) -> None:
    plain = unadapted(name, soils, run, pretrained)
    before, after, histories = [], [], {}
    for source, target, model in adapted(name, soils, run, pretrained):
        before.append(plain[source].accuracy(soils[target][1]))
        after.append(model.history[-1][1])
        histories[f"{source} to {target}"] = model.history
    if leads():
        rows = _row("no adaptation", before), _row("CDAN+E", after)
        write_table(run.work / "transfer.md", ["Accuracy, %", *histories, "mean"], rows)
        plot_histories(run.work / "transfer.png", histories, "accuracy on the target")


def _suited(run: Run, backbone: str) -> Run:
    return run if "vit" in backbone else replace(run, rate=CONVOLUTIONAL_RATE * run.rate)


def _row(name: str, values: Sequence[float]) -> list[object]:
    return [name, *values, np.mean(values)]
