"""Pictures of discs and squares. As a script, it writes some to calibrate on and one to try."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

SIZE = 96
LABELS = ("disc", "square")

Shape = tuple[int, tuple[int, int, int, int]]
"""A class and a box."""


def picture(seed: int) -> tuple[Image.Image, list[Shape]]:
    """Two bright shapes on a dark ground, each in its own quarter."""
    rng = random.Random(seed)
    image = Image.new("RGB", (SIZE, SIZE), tuple(rng.randrange(80) for _ in "rgb"))
    pen = ImageDraw.Draw(image)
    half, shapes = SIZE // 2, []
    for quarter in rng.sample(range(4), 2):
        kind, side = rng.randrange(len(LABELS)), rng.randrange(18, 36)
        x, y = (half * corner + rng.randrange(2, half - side - 2) for corner in divmod(quarter, 2))
        draw = (pen.ellipse, pen.rectangle)[kind]
        draw((x, y, x + side - 1, y + side - 1), tuple(rng.randrange(130, 256) for _ in "rgb"))
        shapes.append((kind, (x, y, x + side, y + side)))
    return image, shapes


if __name__ == "__main__":
    Path("calibration").mkdir(exist_ok=True)
    for seed in range(20):
        picture(seed)[0].save(f"calibration/{seed}.png")
    picture(20)[0].save("try.png")
    Path("shapes.names").write_text("\n".join(LABELS) + "\n")
