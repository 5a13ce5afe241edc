"""Texture on real photographs from an LED box, one batch left out: the default against CNN-RF."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import markdown_table, shared_data
from benchmarks.vision_common import Refusals, held_out
from soil_robot.core.bundle import Array
from soil_robot.vision.heads import folds_of
from soil_robot.vision.labels import Photographs, frames_of, read_photographs

NAMES = ("gravel", "sand", "silt", "clay")


def default(table: Photographs, folds: list[Array], refusals: Refusals) -> Array:
    """Photograph by fraction by value, low and high; NaN where it is refused."""
    found = np.full((len(table.files), len(NAMES), 3), np.nan)
    for row, result in held_out("texture", table, folds, refusals, spoil_every=2):
        if result.sand:
            found[row] = [list(vars(getattr(result, name)).values()) for name in NAMES]
    return found


def published(table: Photographs, truth: Array, folds: list[Array], work: Path, epochs: int) -> Array:
    """The paper has no gravel, so that gets a second forest on the same features."""
    from training.vision.cnn_rf import FRAMING, designed, forest, train_network, with_all_shares
    from training.vision.data import Views
    from training.vision.loop import Run, outputs

    data = Views.of(
        "texture", FRAMING, zip(frames_of(table.files), table.labels, table.groups, strict=True), False
    )
    by_hand, found = designed(data), np.empty_like(truth)
    for number, test in enumerate(folds):
        part = with_all_shares(data[~test])
        network, _ = train_network(part, part[np.arange(2)], Run(work / f"fold-{number}", epochs, 16, 1e-3))
        features = np.c_[by_hand, outputs(network, data.views)]
        rows = ~test & np.isfinite(truth).all(axis=1)
        found[test, 1:] = forest().fit(features[rows], truth[rows, 1:]).predict(features[test])
        found[test, 0] = forest().fit(features[~test], truth[~test, 0]).predict(features[test])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", action="store_true", help="also train CNN-RF")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--work", type=Path, default=Path("runs/texture-ledbox"))
    args = parser.parse_args()
    table = read_photographs(shared_data() / "images/texture-ledbox/labels.csv", "texture")
    truth = np.array([[label.get(name, np.nan) for name in NAMES] for label in table.labels])
    folds, refusals = folds_of(np.unique(table.groups, return_inverse=True)[1], len(truth)), Refusals()
    results = {"Guess the mean": np.empty_like(truth)}
    for test in folds:
        results["Guess the mean"][test] = np.nanmean(truth[~test], axis=0)
    if args.published:
        results["CNN-RF"] = published(table, truth, folds, args.work, args.epochs)
    results["Default"], low, high = default(table, folds, refusals).transpose(2, 0, 1)
    scored = np.isfinite(truth + low)
    errors = {name: np.abs(found - truth).mean(axis=0, where=scored) for name, found in results.items()}
    rows = [[f"{name}: MAE, points", *(f"{100 * x:.1f}" for x in error)] for name, error in errors.items()]
    covered = ((low <= truth) & (truth <= high)).mean(axis=0, where=scored)
    rows.append(["Default: interval covers", *(f"{x:.1%}" for x in covered)])
    rows.append(
        ["Default: interval's width, points", *(f"{100 * x:.0f}" for x in np.nanmean(high - low, axis=0))]
    )
    rows.append(["Photographs scored", *scored.sum(axis=0)])
    print(markdown_table(["", *NAMES], rows), refusals, sep="\n\n")


if __name__ == "__main__":
    main()
