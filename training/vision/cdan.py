"""CDAN+E (Long et al. 2018) for water content. Where the soil paper is silent, this follows Long."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from soil_robot.core.bundle import Array
from soil_robot.vision.view import Framing
from training.vision.backbones import backbone
from training.vision.data import Views
from training.vision.loop import Run, outputs, train, turned

BOTTLENECK = 256
MOST_OUTER_PRODUCT = 4096
RANDOM_MAP = 1024


def framing(side_px: int) -> Framing:
    return Framing(short_side_px=max(side_px, 144), input_px=side_px, square_input=True, most_enlargement=1.5)


def water_classes(water: Array) -> Array:
    """The paper's classes are two points wide, and centred on odd percentages."""
    return np.asarray((np.floor(np.round(water.astype(float) * 50, 6)) * 2 + 1) / 100)


class Classifier(nn.Module):
    def __init__(self, name: str, side_px: int, classes: int, pretrained: bool) -> None:
        super().__init__()
        self.pixels, self.backbone = backbone(name, side_px, pretrained)
        self.bottleneck = nn.Linear(self.backbone.head_hidden_size, BOTTLENECK)
        self.head = nn.Linear(BOTTLENECK, classes)

    def features(self, frames: Tensor) -> Tensor:
        return self.bottleneck(self.backbone(self.pixels(frames)))

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(frames)
        return features, self.head(features).softmax(1)


class Conditioning(nn.Module):
    """The outer product of features and predictions or, where that is too large, its randomised map."""

    of_features: Tensor
    of_predictions: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.exact = features * classes <= MOST_OUTER_PRODUCT
        self.size = features * classes if self.exact else RANDOM_MAP
        self.register_buffer("of_features", torch.randn(features, RANDOM_MAP))
        self.register_buffer("of_predictions", torch.randn(classes, RANDOM_MAP))

    def forward(self, f: Tensor, g: Tensor) -> Tensor:
        if self.exact:
            return (g[:, :, None] * f[:, None, :]).flatten(1)
        return (f @ self.of_features) * (g @ self.of_predictions) / math.sqrt(RANDOM_MAP)


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    return x.detach() - strength * (x - x.detach())


def entropy_weights(g: Tensor) -> Tensor:
    return 1 + torch.exp(-torch.special.entr(g).sum(1))


class Learner(nn.Module):
    def __init__(self, classifier: Classifier, adapt: bool) -> None:
        super().__init__()
        self.classifier = classifier
        if adapt:
            self.conditioning = Conditioning(BOTTLENECK, classifier.head.out_features)
            hidden = [nn.ReLU(), nn.Dropout(0.5)]
            self.discriminator = nn.Sequential(
                nn.Linear(self.conditioning.size, 1024),
                *hidden,
                nn.Linear(1024, 1024),
                *hidden,
                nn.Linear(1024, 1),
            )

    def forward(
        self, progress: float, source: Tensor, labels: Tensor, target: Tensor | None = None
    ) -> Tensor:
        f = self.classifier.features(turned(source if target is None else torch.cat([source, target])))
        logits = self.classifier.head(f)
        loss = nn.functional.cross_entropy(logits[: len(source)], labels)
        if target is None:
            return loss
        g = logits.softmax(1).detach()
        strength = 2 / (1 + math.exp(-10 * progress)) - 1
        domain = self.discriminator(self.conditioning(reverse_gradient(f, strength), g)).view(2, -1)
        is_source = torch.tensor([[1.0], [0.0]], device=f.device).expand_as(domain)
        weights = entropy_weights(g).view(2, -1)
        mistakes = nn.functional.binary_cross_entropy_with_logits(domain, is_source, reduction="none")
        return loss + (mistakes * weights / weights.sum(1, keepdim=True)).sum() / 2


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    classes: Array
    history: list[tuple[float, float]]

    def probabilities(self, data: Views) -> Array:
        return outputs(self.classifier, data.inputs(), 1)

    def water(self, data: Views) -> Array:
        return np.asarray(self.probabilities(data) @ self.classes)

    def accuracy(self, data: Views) -> float:
        return float((self.classes[self.probabilities(data).argmax(1)] == water_classes(data.labels)).mean())


def train_cdan(
    name: str, source: Views, target: Views | None, test: Views, run: Run, pretrained: bool = True
) -> Trained:
    """With no `target` there is no adaptation. Its labels are never read; `test` only feeds the plots."""
    classes, labels = np.unique(water_classes(source.labels), return_inverse=True)
    torch.manual_seed(run.seed)
    classifier = Classifier(name, source.framing.input_px, len(classes), pretrained)
    data = [source.inputs(), labels]
    if target:
        # Shuffled, or a target of the same length and order would be paired with the source class by class.
        data.append(np.random.default_rng(run.seed + 1).permutation(target.inputs()))
    model = Trained(classifier, classes, [])
    history = train(Learner(classifier, adapt=bool(target)), data, run, lambda: model.accuracy(test))
    return replace(model, history=history)
