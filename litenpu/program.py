"""A compiled model: everything that it takes to run one."""

from dataclasses import dataclass

from litenpu.config import Config
from litenpu.graph import Graph
from litenpu.heads import Head
from litenpu.preprocessing import Preprocessing
from litenpu.schedule import Schedule


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    name: str
    graph: Graph
    schedule: Schedule
    macs: int
    """The model's own multiply-accumulates."""
    preprocessing: Preprocessing | None = None
    """None if the input is no photo."""
    head: Head = Head()
    labels: tuple[str, ...] = ()

    @property
    def config(self) -> Config:
        return self.schedule.config
