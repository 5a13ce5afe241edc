"""ResNet50-SeLU for soil type (Zeng), and its baseline. The dense layers' widths are our choice."""

from typing import Any

import cv2
import numpy as np
import torch
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC
from torch import Tensor, nn

from soil_robot.core.bundle import Array
from soil_robot.vision.view import Framing
from training.vision.backbones import backbone
from training.vision.data import Views
from training.vision.loop import Run, outputs, train

RESNET50 = "resnet50.a1_in1k"
ACTIVATIONS = {"SeLU": nn.SELU, "ReLU": nn.ReLU}


def framing(side_px: int = 224) -> Framing:
    return Framing(short_side_px=side_px, input_px=side_px, square_input=True, most_enlargement=4)


class Classifier(nn.Module):
    """A frozen trunk, whose output is worked out once, and the rest, which learns."""

    def __init__(
        self, classes: int, activation: str = "SeLU", whole: bool = False, pretrained: bool = True
    ) -> None:
        super().__init__()
        pixels, net = backbone(RESNET50, pretrained=pretrained)
        stem = [net.conv1, net.bn1, net.act1, net.maxpool]
        layers = [pixels, *stem, net.layer1, net.layer2, net.layer3, net.layer4]
        frozen = 1 if whole else len(layers) - 1
        self.trunk = nn.Sequential(*layers[:frozen]).requires_grad_(False)
        self.rest = nn.Sequential(*layers[frozen:], net.global_pool)
        between = [ACTIVATIONS[activation](), nn.Dropout(0.5)]
        self.head = nn.Sequential(
            nn.Linear(2048, 1024), *between, nn.Linear(1024, 512), *between, nn.Linear(512, classes)
        )

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.rest(self.trunk(frames))
        return embedding, self.head(embedding).softmax(1)

    def maps(self, data: Views) -> Array:
        chunks = np.array_split(data.views, len(data) // 64 + 1)
        return np.concatenate([outputs(self.trunk, chunk).astype(np.float16) for chunk in chunks])

    def classes(self, maps: Array) -> Array:
        return np.asarray(outputs(nn.Sequential(self.rest, self.head), maps.astype(np.float32)).argmax(1))


class Learner(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.layers = nn.Sequential(classifier.rest, classifier.head)

    def forward(self, progress: float, maps: Tensor, labels: Tensor) -> Tensor:
        maps = maps.flip(3) if torch.rand(()) < 0.5 else maps
        return nn.functional.cross_entropy(self.layers(maps.float()), labels)


def fine_tune(
    classifier: Classifier, fit: tuple[Array, Array], test: tuple[Array, Array], run: Run
) -> list[tuple[float, float]]:
    """`fit` and `test` are the trunk's maps, and class numbers. `test` only feeds the plots."""
    return train(
        Learner(classifier), fit, run, lambda: float((classifier.classes(test[0]) == test[1]).mean())
    )


def histograms(data: Views, channels: tuple[int, ...] = (0, 1)) -> Array:
    """Of hue and saturation."""
    planes = (cv2.cvtColor(view, cv2.COLOR_RGB2HSV_FULL) for view in data.views)
    counts = [[cv2.calcHist([hsv], [c], None, [64], [0, 256]) for c in channels] for hsv in planes]
    return np.sqrt(np.reshape(counts, (len(data), -1)) / data.views[0, ..., 0].size)


def svm(data: Views, channels: tuple[int, ...] = (0, 1)) -> Any:
    """An RBF machine, tuned on folds of its own training part."""
    grid = {"C": [1, 10, 100], "gamma": [0.1, 0.5, 2]}
    search = GridSearchCV(SVC(), grid, cv=GroupKFold(min(3, len(np.unique(data.groups)))))
    return search.fit(histograms(data, channels), data.labels.astype(str), groups=data.groups)
