"""The shapes of Darknet detectors, as the sections of their configurations."""

from collections.abc import Iterator

from litenpu.importers.darknet.cfg import Section

Sections = Iterator[Section]

TINY_ANCHORS = (10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319)
FACE_ANCHORS = (4, 6, 7, 10, 11, 15, 16, 24, 33, 25, 26, 41, 47, 60, 83, 97, 141, 149)


def _section(kind: str, **options: object) -> Section:
    return Section(kind, {key: str(value).strip("()") for key, value in options.items()})


def _conv(
    filters: int, size: int, activation: str = "leaky", stride: int = 1, groups: int = 1
) -> Section:
    shape = {"filters": filters, "size": size, "stride": stride, "groups": groups}
    return _section("convolutional", **shape, pad=1, batch_normalize=1, activation=activation)


def _route(*layers: int) -> Section:
    return _section("route", layers=layers)


def _pool(size: int = 2, stride: int = 2) -> Section:
    return _section("maxpool", size=size, stride=stride)


def _head(anchors: tuple[int, ...], first: int, classes: int, scale_x_y: float = 1) -> Sections:
    yield _section("convolutional", filters=3 * (classes + 5), activation="linear")
    yield _section(
        "yolo",
        anchors=anchors,
        num=len(anchors) // 2,
        mask=(first, first + 1, first + 2),
        classes=classes,
        scale_x_y=scale_x_y,
    )


def _tiny_heads(lateral: int, fine_anchor: int, classes: int, scale_x_y: float) -> Sections:
    yield from (_conv(256, 1), _conv(512, 3))
    yield from _head(TINY_ANCHORS, 3, classes, scale_x_y)
    yield from (_route(-4), _conv(128, 1), _section("upsample"), _route(-1, lateral), _conv(256, 3))
    yield from _head(TINY_ANCHORS, fine_anchor, classes, scale_x_y)


def yolov3_tiny(classes: int = 80) -> Sections:
    yield _section("net", width=416, height=416, channels=3)
    for filters in (16, 32, 64, 128, 256):
        yield from (_conv(filters, 3), _pool())
    yield from (_conv(512, 3), _pool(stride=1), _conv(1024, 3))
    yield from _tiny_heads(lateral=8, fine_anchor=1, classes=classes, scale_x_y=1)


def yolov4_tiny() -> Sections:
    yield _section("net", width=416, height=416, channels=3)
    yield from (_conv(32, 3, stride=2), _conv(64, 3, stride=2))
    for filters in (64, 128, 256):
        yield from (_conv(filters, 3), _section("route", layers=-1, groups=2, group_id=1))
        yield from (_conv(filters // 2, 3), _conv(filters // 2, 3), _route(-1, -2))
        yield from (_conv(filters, 1), _route(-6, -1), _pool())
    yield _conv(512, 3)
    yield from _tiny_heads(lateral=23, fine_anchor=1, classes=80, scale_x_y=1.05)


def _separable(width: int, activation: str, stride: int = 1) -> Sections:
    yield from (_conv(width, 1, activation), _conv(width, 3, activation, stride, groups=width))


def _stage(
    first_width: int, stride: int, filters: int, width: int, residuals: int, activation: str
) -> Sections:
    """An inverted bottleneck that changes the shape, then `residuals` that keep it."""
    yield from (*_separable(first_width, activation, stride), _conv(filters, 1, "linear"))
    for _ in range(residuals):
        yield from (*_separable(width, activation), _conv(filters, 1, "linear"))
        yield _section("shortcut", **{"from": -4})


def _face_stem(activation: str) -> Sections:
    yield from (
        _conv(8, 3, activation, 2),
        _conv(8, 3, activation, groups=8),
        _conv(4, 1, "linear"),
    )


def yoloface_500k() -> Sections:
    yield _section("net", width=320, height=256, channels=3)
    yield from _face_stem("relu")
    width = 24
    for stride, filters, residuals in ((2, 6, 1), (2, 8, 2), (2, 16, 3), (1, 24, 2), (2, 40, 2)):
        yield from _stage(width, stride, filters, 6 * filters, residuals, "relu")
        width = 6 * filters
    for lateral, width, filters, anchor in ((47, 48, 36, 6), (21, 24, 30, 3), (10, 18, 24, 0)):
        yield _conv(80, 1, "relu") if anchor == 6 else _route(-5)
        yield from (_section("upsample"), _route(-1, lateral))
        yield from (*_separable(width, "relu"), _conv(filters, 1, "relu"))
        yield from _head(FACE_ANCHORS, anchor, classes=1)


def yoloface_50k() -> Sections:
    yield _section("net", width=56, height=56, channels=3)
    yield from _face_stem("leaky")
    yield from _stage(18, 2, 6, 36, 1, "leaky")
    yield from (_conv(18, 1), _route(-8), _pool(8), _route(-1, 10))
    yield from _stage(24, 2, 8, 40, 2, "leaky")
    yield from (_conv(24, 1), _route(-12), _pool(4), _route(-1, 25))
    yield from (*_separable(40, "leaky"), _conv(32, 1))
    yield from _head((9, 14, 12, 17, 22, 21), 0, classes=1)
