"""Exports the pretrained networks that `soil-robot fit` builds on. Nothing is trained."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from soil_robot.core.bundle import Manifest, refuse_existing, save_bundle
from soil_robot.sim.photo import box_photo
from soil_robot.vision.presets import PRESETS
from soil_robot.vision.view import resized
from training.export import to_onnx
from training.vision.backbones import VIT_TINY, backbone
from training.vision.compress import compress
from training.vision.simulated import random_soil

MOBILENET = "mobilenetv3_small_100.lamb_in1k"
CREDIT = f"made of the ImageNet weights timm/{MOBILENET} and timm/{VIT_TINY} (Apache-2.0)"
CARD = f"""# embedding

Frozen networks for the default camera models, {CREDIT}.
Exported by `python -m training embedding --out models/embedding`.

- `mobilenet.onnx`, for moisture and texture: the mean of each stage, for a frame of any size.
- `vit.onnx`, for soil type: the class token, and the mean patch after blocks 8 and 12, in int8.

A site's bundle carries its own copy of the one that it uses.
"""


class Stages(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pixels, self.network = backbone(MOBILENET)

    def forward(self, frames: Tensor) -> Tensor:
        x, means = self.network.bn1(self.network.conv_stem(self.pixels(frames))), []
        for stage in self.network.blocks:
            x = stage(x)
            means.append(x.mean((2, 3)))
        return torch.cat(means, 1)


class Tokens(nn.Module):
    def __init__(self, side_px: int) -> None:
        super().__init__()
        self.pixels, self.network = backbone(VIT_TINY, side_px)

    def forward(self, frames: Tensor) -> Tensor:
        x, means = self.network._pos_embed(self.network.patch_embed(self.pixels(frames))), []
        for number, block in enumerate(self.network.blocks, 1):
            x = block(x)
            if number in (8, 12):
                means.append(nn.functional.layer_norm(x[:, 1:], (self.network.embed_dim,)).mean(1))
        return torch.cat([self.network.norm(x[:, 0]), *means], 1)


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m training embedding", description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    out = parser.parse_args(argv).out
    refuse_existing(out)
    rng, side = np.random.default_rng(0), PRESETS["soil_type"].framing.input_px
    photo = box_photo(random_soil(rng), rng)
    small, square = ({"frames": resized(photo, px, px)[None]} for px in (64, side))
    mobilenet = onnx.load_from_string(to_onnx(Stages(), small, ["embedding"]))
    for axis, name in ((1, "rows"), (2, "columns")):
        mobilenet.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    networks = {
        "mobilenet": (compress(mobilenet.SerializeToString()), small),
        "vit": (compress(to_onnx(Tokens(side), square, ["embedding"])), square),
    }
    manifest = Manifest(task="embedding", method="embedding", trained_on=CREDIT, simulated=False)
    print(save_bundle(out, manifest, networks=networks, extras={"README.md": CARD.encode()}).id)
