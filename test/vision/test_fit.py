import json

import cv2
import numpy as np
import pytest

from soil_robot.core.errors import InputError
from soil_robot.vision import models
from soil_robot.vision.fit import fit
from soil_robot.vision.labels import frames_of, read_photographs
from training.vision.simulated import loess_scenes, scenes

BOXES = scenes("texture", 36, seed=3)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with 30 labelled photographs, and six more."""
    folder = tmp_path_factory.mktemp("site")
    lines = ["file,sand_pct,silt_pct,clay_pct,soil_type,px_per_mm,group"]
    for number, scene in enumerate(BOXES):
        soil = scene.soil
        cv2.imwrite(str(folder / f"{number}.png"), type(scene)(soil, None, scene.seed).photo()[..., ::-1])
        lines.append(f"{number}.png,{100 * soil.sand},,{100 * soil.clay},{soil.soil_type},9.6,s{number}")
    (folder / "labels.csv").write_text("\n".join(lines[:31]))
    return folder


def predictions(cli, *args):
    code, out, _ = cli("predict", *args, "--json")
    assert code == 0
    return json.loads(out)


def test_a_texture_bundle_predicts_new_samples_without_the_shipped_embedding(
    cli, site, tmp_path, monkeypatch
):
    code, out, _ = cli("fit", "texture", site / "labels.csv", "--out", tmp_path / "b")
    assert code == 0 and "a plain guess" in out and "no better" not in out
    assert "already exists" in cli("fit", "texture", site / "labels.csv", "--out", tmp_path / "b")[2]
    monkeypatch.setattr(models, "shipped_model", lambda name: tmp_path / "gone")
    rows = predictions(cli, tmp_path / "b", *(site / f"{number}.png" for number in range(30, 36)))
    assert (
        np.mean(
            [abs(row["sand"]["value"] - box.soil.sand) for row, box in zip(rows, BOXES[30:], strict=True)]
        )
        < 0.1
    )
    assert rows[0]["gravel"] is None and rows[0]["usda_class"]

    # A crop could as well be a shrunken copy, until its scale is given.
    cv2.imwrite(crop := str(tmp_path / "crop.png"), cv2.imread(str(site / "30.png"))[:220, :300])
    (tmp_path / "cut.png").write_bytes((site / "30.png").read_bytes()[:999])
    refused = predictions(cli, tmp_path / "b", crop, tmp_path / "cut.png")
    assert [(row["sand"], row["flags"]) for row in refused] == [
        (None, ["too_few_pixels"]),
        (None, ["unreadable_image"]),
    ]
    scaled = predictions(cli, tmp_path / "b", crop, "--px-per-mm", 9.6)[0]
    assert scaled["sand"]["value"] == pytest.approx(rows[0]["sand"]["value"], abs=0.06)


def test_soil_type_is_fitted_and_printed(cli, site, tmp_path):
    assert cli("fit", "soil-type", site / "labels.csv", "--out", tmp_path / "b", "--simulated")[0] == 0
    assert "refused [needs_site_calibration]" in cli("predict", tmp_path / "b", site / "30.png")[1]
    row = predictions(cli, tmp_path / "b", site / "30.png", "--simulated")[0]
    assert row["soil_type"] == BOXES[30].soil.soil_type and sum(
        row["probabilities"].values()
    ) == pytest.approx(1)


def test_moisture_is_learnt_and_labels_that_mean_nothing_give_the_prior(tmp_path):
    holes = loess_scenes("A", 41)
    frames, water = [hole.photo() for hole in holes], np.array([hole.water for hole in holes])
    frames[3] = frames[3] // 20
    found = {}
    for name, labels in ("true", water[:40]), ("shuffled", np.random.default_rng(0).permutation(water[:40])):
        report = fit("moisture", frames[:40], labels, range(40), tmp_path / name, basis="volume")
        assert report.left_out == {3: ("too_dark",)} and report.scores["moisture"].beats_guess == (
            name == "true"
        )
        model = models.load_moisture(tmp_path / name)
        found[name] = model.estimate(model.observe(frames[40]), simulated=False)
    assert found["true"].basis == "volume" and found["true"].water.value == pytest.approx(
        water[40], abs=0.015
    )
    assert found["shuffled"].flags == ("no_better_than_guess",)
    assert found["shuffled"].water.value == pytest.approx(np.delete(labels, 3).mean())
    assert found["shuffled"].water.covers(0.05) and found["shuffled"].water.covers(0.19)


def test_twins_in_a_group_cannot_vouch_for_each_other(site, tmp_path):
    frames = [cv2.imread(str(site / f"{number // 3}.png")) for number in range(36)]
    labels = np.random.default_rng(1).uniform(0.05, 0.3, 12).repeat(3)
    by_row, by_sample = (
        fit("moisture", frames, labels, np.arange(36) // n, tmp_path / str(n)) for n in (1, 3)
    )
    assert by_row.scores["moisture"].beats_guess and not by_sample.scores["moisture"].beats_guess


def test_blank_labels_are_skipped_and_batch_comes_before_group(site):
    (site / "t.csv").write_text(
        "File;Sand (%);Silt (%);Gravel (%);Batch;Group\n0.png;40;35;;B;1\n1.png;;;;B;2\n2.png;;;12;b;3\n"
    )
    table = read_photographs(site / "t.csv", "texture")
    assert table.labels == [pytest.approx({"sand": 0.4, "silt": 0.35, "clay": 0.25}), {"gravel": 0.12}]
    assert table.groups[0] == table.groups[1]


@pytest.mark.parametrize(
    ("task", "text", "cause"),
    [
        (
            "texture",
            "file,sand_pct,silt_pct,clay_pct\n0.png,20,20,20",
            "line 2: sand, silt and clay sum to 60%",
        ),
        ("texture", "file,sand_pct\n0.png,20", "two of sand_pct"),
        ("moisture", "file,moisture\n0.png,20", "needs vwc_pct"),
        ("moisture", "file,vwc_pct\n0.png,20\nx.png,20", "line 3: there is no photograph"),
        ("moisture", "file,vwc_pct,group\n0.png,20,a\n1.png,20,", "group is blank"),
        ("moisture", "file,vwc_pct,group\n0.png,20,a\n0.png,20,b", "two groups"),
        ("moisture", "file,vwc_pct,group\n0.png,20,a\n1.png,25,b", "3 or more groups"),
        ("soil-type", "file,soil_type\n0.png,Red\n1.png,red\n2.png,RED", "different labels"),
    ],
)
def test_a_wrong_table_gets_one_line(cli, site, tmp_path, task, text, cause):
    (site / "t.csv").write_text(text)
    code, _, error = cli("fit", task, site / "t.csv", "--out", tmp_path / "b")
    assert code == 1 and cause in error.splitlines()[-1] and not (tmp_path / "b").exists()


def test_frames_must_be_8_bit_rgb():
    with pytest.raises(InputError, match="8-bit RGB"):
        models.load_moisture(None).observe(np.zeros((300, 300), np.uint8))


def test_real_gravel_is_told_from_silt(cli, data, tmp_path):
    folder = data / "images/texture-ledbox"
    code, out, _ = cli("fit", "texture", folder / "labels.csv", "--out", tmp_path / "b", "--json")
    scores = json.loads(out)["scores"]
    assert code == 0 and scores["gravel"]["error"] < 0.5 * scores["gravel"]["guess_error"]
    row = predictions(cli, tmp_path / "b", min((folder / "images").iterdir()))[0]
    assert ("clay_is_a_guess" in row["flags"]) != scores["clay"]["beats_guess"]


def test_scales_are_not_dropped_in_silence_when_the_first_is_blank(site):
    (table := site / "scales.csv").write_text((site / "labels.csv").read_text().replace(",9.6,", ",,", 1))
    with pytest.raises(InputError, match="line 2: px_per_mm is blank"):
        read_photographs(table, "texture")
    assert len(read_photographs(table, "soil_type").files) == 30


def test_frames_may_come_in_one_array_that_is_filled_again(site, tmp_path):
    table = read_photographs(site / "labels.csv", "texture")
    frames = list(frames_of(table.files))

    def refilled():
        array = np.empty_like(frames[0])
        for frame in frames:
            array[:] = frame
            yield array

    first, second = (
        fit("texture", source, table.labels, table.groups, tmp_path / name)
        for name, source in (("list", frames), ("refilled", refilled()))
    )
    assert first.model_id == second.model_id
