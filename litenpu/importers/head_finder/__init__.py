"""Finds a model's head among the maps that its accelerator part delivers.

`readings` lists what the maps' shapes allow, `proof` strikes out what the export's own `tail`
contradicts, and exactly one reading must remain.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from litenpu.errors import Error
from litenpu.importers.head_finder import readings
from litenpu.importers.head_finder.proof import PROVEN, Evidence, Proof, Stage, weakest
from litenpu.importers.head_finder.readings import ANCHORED, BINS, Size
from litenpu.importers.head_finder.tail import Tail
from litenpu.ir.float_eval import Evaluator
from litenpu.ir.float_graph import Floats
from litenpu.ir.model import Model
from litenpu.vision.heads import Head, HeadKind

SAMPLES = 8
"""Real inputs in a proof. Noise covers the tail's range, so more would only take time."""
DETECTORS = (
    *(HeadKind.YOLOV8, HeadKind.YOLOX, HeadKind.YOLOV5, HeadKind.YOLOV3),
    *(HeadKind.YUNET, HeadKind.YOLOV2),
)
"""YOLOX comes before YuNet, whose square root a tail must show to be taken for it."""


class HeadFinder:
    """`inputs` are maps that enter the network. `classes` is their number, if labels give it."""

    def __init__(
        self, model: Model, inputs: Iterable[Floats] = (), classes: int | None = None
    ) -> None:
        self._model, self._inputs, self._classes = model, inputs, classes
        self._levels = readings.levels(model.network)

    def named(self, kind: HeadKind, anchors: Sequence[Size] | None = None) -> Head:
        """`anchors` are widths and heights in input pixels, those of the finest map first."""
        own = self._model.head
        if anchors and kind not in ANCHORED:
            raise Error(f"a {kind.name.lower()} head has no anchors")
        if kind is HeadKind.NONE:
            return Head()
        if own.kind not in (HeadKind.NONE, kind):
            raise Error(f"the model's head is {own.kind.name.lower()}, not {kind.name.lower()}")
        if own.kind is kind and not anchors:
            return own
        if kind is HeadKind.CLASSIFIER:
            return self._classifier()[0]
        head, _ = self._detector(kind, anchors)
        scales = {grid.box.tensor: grid.scale_xy for grid in own.grids}
        grids = (replace(g, scale_xy=scales.get(g.box.tensor, g.scale_xy)) for g in head.grids)
        return replace(head, grids=tuple(grids))

    def evident(self, hint: HeadKind = HeadKind.NONE) -> Head:
        """The head that the model shows, else that of `hint` if it fits, else none.

        A head that would leave out some of the model's results is never evident.
        """
        if self._model.head.kind is not HeadKind.NONE:
            return self._model.head
        for kind in (HeadKind.CLASSIFIER, *DETECTORS):
            if self._model.interface.tail or kind is hint:
                with suppress(Error):
                    head, shown = self._shown(kind)
                    if (shown or kind is hint) and head.tensors == set(self._model.network.outputs):
                        return head
        return Head()

    @cached_property
    def _proof(self) -> Proof:
        inputs = list(islice(self._inputs, SAMPLES)) if self._model.interface.tail else []
        samples = list(map(Evaluator(self._model.network), inputs)) if inputs else []
        return Proof(Tail(self._model), samples)

    def _shown(self, kind: HeadKind) -> tuple[Head, bool]:
        """A head of that kind, and whether the tail is that head."""
        if kind is HeadKind.CLASSIFIER:
            head, stage = self._classifier()
            ranks = not self._proof.tail.selections.isdisjoint({"ArgMax", "TopK"})
            return head, stage is Stage.DECODED or ranks
        head, evidence = self._detector(kind, None)
        selections = self._proof.tail.selections
        if "TopK" in selections and "NonMaxSuppression" not in selections:
            raise Error("the model needs no suppression, which every head has")
        return head, evidence == PROVEN

    def _classifier(self) -> tuple[Head, Stage]:
        fitting = self._fitting(HeadKind.CLASSIFIER, readings.classifiers(self._model.network))
        stages = {head: self._proof.classifier(head) for head in fitting}
        agreeing = {head: stage for head, stage in stages.items() if stage is not None}
        best = [head for head in agreeing if agreeing[head] == max(agreeing.values())]
        return self._only(HeadKind.CLASSIFIER, best), agreeing[best[0]]

    def _detector(self, kind: HeadKind, anchors: Sequence[Size] | None) -> tuple[Head, Evidence]:
        each, spare = divmod(len(anchors or ()), len(self._levels))
        if spare:
            raise self._misfit(kind, anchors)
        found = {}
        for index, (stride, level) in enumerate(self._levels.items()):
            own = anchors and anchors[index * each : (index + 1) * each]
            if kind in ANCHORED:
                fitting = self._fitting(kind, readings.anchored(kind, stride, level, own), anchors)
                agreeing = dict(self._with_anchors(fitting, bool(own)))
            else:
                fitting = self._fitting(kind, readings.anchor_free(kind, stride, level))
                agreeing = {head: e for head in fitting if (e := self._proof.detector(head))}
            best = [head for head in agreeing if agreeing[head] == max(agreeing.values())]
            head = self._only(kind, _distinct(best))
            found[head] = agreeing[head]
        if len({(head.classes, head.bins) for head in found}) > 1:
            raise self._misfit(kind, anchors)
        grids = tuple(grid for head in found for grid in head.grids)
        return replace(head, grids=grids), weakest(found.values())

    def _with_anchors(self, fitting: list[Head], given: bool) -> Iterator[tuple[Head, Evidence]]:
        """The readings that agree. A tail that decodes supplies what was not given."""
        proof, decodes = self._proof, False
        for head in fitting:
            grids = []
            for grid in head.grids:
                if not (measured := proof.measured(grid)):
                    break
                grids.append(replace(measured, anchor=grid.anchor) if given else measured)
            if len(grids) == len(head.grids):
                evidence = proof.detector(as_measured := replace(head, grids=tuple(grids)))
                if evidence and evidence.box is Stage.DECODED:
                    decodes = True
                    yield as_measured, evidence
                    continue
            if given and (evidence := proof.detector(head)):
                yield head, evidence
        if not given and not decodes:
            raise Error(
                f"the model does not decode its own boxes as {fitting[0].kind.name.lower()} does, "
                "so its anchors must be given"
            )

    def _fitting(
        self, kind: HeadKind, heads: Iterable[Head], anchors: Sequence[Size] | None = None
    ) -> list[Head]:
        if not (heads := list(heads)):
            raise self._misfit(kind, anchors)
        # If the labels fit none, that is the fault to report.
        return [head for head in heads if head.classes == self._classes] or heads

    def _only(self, kind: HeadKind, heads: list[Head]) -> Head:
        name = kind.name.lower()
        if not heads:
            raise Error(
                f"a {name} head disagrees with what the model's own last nodes make of its maps "
                f"({self._shapes}); `--head none` gives the model's own outputs"
            )
        if len(heads) > 1:
            raise Error(
                f"a {name} head could read the model's last maps ({self._shapes}) in {len(heads)} "
                "ways; export it with its sigmoid or softmax, or with its maps joined in the "
                "head's order"
            )
        return heads[0]

    def _misfit(self, kind: HeadKind, anchors: Sequence[Size] | None) -> Error:
        given = f" with {len(anchors)} anchors" if anchors else ""
        name = kind.name.lower()
        return Error(f"the model's last maps are {self._shapes}: no {name} head{given}")

    @property
    def _shapes(self) -> str:
        network = self._model.network
        return ", ".join("×".join(map(str, network.shapes[name])) for name in network.outputs)


def _distinct(heads: list[Head]) -> list[Head]:
    """The readings that mean different things, of those that the tail likes equally."""
    heads = [head for head in heads if head.bins == BINS] or heads  # YOLOv8 is defined so.

    def meaning(head: Head) -> object:
        """With one class, it and the objectness are just two factors of the score."""
        if head.classes > 1:
            return head
        return tuple((grid.box, frozenset((grid.objectness, grid.classes))) for grid in head.grids)

    first = {meaning(head): head for head in reversed(heads)}
    return list(first.values())
