"""Train a small YOLOX-style detector of discs and squares, and export it as shapes.onnx."""

import math

import numpy as np
import torch
from pictures import LABELS, SIZE, picture
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, l1_loss

STRIDE = 16
STEPS = 600
BATCH = 16
FIRST_SEED = 1000
"""Pictures before this one are kept for trying the detector out."""


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            block(3, 8, 2), block(8, 16, 2), block(16, 16, 2), block(16, 24, 2), block(24, 24, 1)
        )
        self.head = nn.Conv2d(24, 5 + len(LABELS), 1)  # Box, objectness, classes.

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.head(self.body((image - 0.5) / 0.25))


def batch(first: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Pictures, and for each cell what the head should say."""
    images = []
    wanted = torch.zeros(BATCH, SIZE // STRIDE, SIZE // STRIDE, 5 + len(LABELS))
    for index in range(BATCH):
        image, shapes = picture(first + index)
        images.append(np.asarray(image))
        for kind, (x1, y1, x2, y2) in shapes:
            x, y = (x1 + x2) / 2 / STRIDE, (y1 + y2) / 2 / STRIDE
            size = math.log((x2 - x1) / STRIDE)
            classes = [float(kind == other) for other in range(len(LABELS))]
            wanted[index, int(y), int(x)] = torch.tensor([x % 1, y % 1, size, size, 1, *classes])
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255, wanted


def train() -> Detector:
    torch.manual_seed(0)
    model = Detector()
    optimiser = torch.optim.Adam(model.parameters())
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=STEPS)
    for step in range(STEPS):
        images, wanted = batch(FIRST_SEED + step * BATCH)
        found = model(images).permute(0, 2, 3, 1)
        held = wanted[..., 4] > 0
        loss = (
            2 * l1_loss(found[held][:, :4], wanted[held][:, :4])
            + 10 * binary_cross_entropy_with_logits(found[..., 4], wanted[..., 4])
            + binary_cross_entropy_with_logits(found[held][:, 5:], wanted[held][:, 5:])
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rates.step()
    return model.eval()


if __name__ == "__main__":
    example = (torch.zeros(1, 3, SIZE, SIZE),)
    torch.onnx.export(train(), example, "shapes.onnx", output_names=["head"], dynamo=False)
