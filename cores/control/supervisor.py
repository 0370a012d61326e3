"""Starts and ends runs, in the system clock."""

from migen import FSM, If, NextState, NextValue, Record, Signal

from litenpu.cores.control.ports import SETTINGS, Ports
from litenpu.cores.lib.pipeline import Pipeline, Value, any_of
from litenpu.registers import Fault


class Supervisor(Pipeline):
    """Every run ends in `done`: complete, or with the first fault once memory is quiet.

    `settings` are those of the last start. `enable` is high for a run, and `running` until a fault.
    The accelerator's clock domain answers with `flushed`, which is low from when it sees `enable`
    until its pipelines are empty again. `clear` is for this domain's half of the crossings.
    """

    def __init__(self, ports: Ports, flushed: Signal) -> None:
        self._ports, self._flushed = ports, flushed
        self.settings = Record(SETTINGS)
        self.enable, self.running, self.clear = Signal(), Signal(), Signal(reset=1)

    def watch(
        self,
        complete: Value,
        quiet: Value,
        faults: dict[Fault, tuple[Value, Value | None]],
        oldest: Signal,
    ) -> None:
        """`faults` gives each fault's condition and the command to blame, if not the `oldest`."""
        control, status, flushed = self._ports.control, self._ports.status, self._flushed
        blamed = Signal.like(oldest)
        known = any_of(
            [status.fault == int(one) for one, (_, at) in faults.items() if at is not None]
        )
        self.comb += If(known, status.fault_command.eq(blamed)).Elif(
            status.fault != int(Fault.NONE), status.fault_command.eq(oldest)
        )
        self.fsm = fsm = FSM()
        fsm.act(
            "IDLE",
            If(
                control.start,
                *(NextValue(getattr(self.settings, n), getattr(control, n)) for n, _ in SETTINGS),
                NextValue(status.busy, 1),
                NextValue(status.fault, int(Fault.NONE)),
                NextState("PREPARE"),
            ),
        )
        fsm.act(
            "PREPARE",
            If(
                flushed & self.clear,
                NextValue(self.enable, 1),
                NextValue(self.running, 1),
                NextState("RUN"),
            ),
        )
        fsm.act(
            "RUN",
            *(
                If(
                    raised,
                    NextValue(status.fault, int(fault)),
                    NextValue(blamed, 0 if at is None else at),
                )
                for fault, (raised, at) in reversed(faults.items())
            ),
            If(
                any_of([complete, *(raised for raised, _ in faults.values())]),
                NextValue(self.running, 0),
                NextState("DRAIN"),
            ),
        )
        finishes = self.wire(fsm.ongoing("DRAIN") & quiet & ~flushed)
        fsm.act(
            "DRAIN",
            If(finishes, NextValue(self.enable, 0), NextValue(status.busy, 0), NextState("IDLE")),
        )
        self.sync += [
            status.done.eq(finishes),
            self.clear.eq(flushed & ~self.enable & ~(self.clear & fsm.ongoing("PREPARE"))),
        ]
        self.comb += status.awake.eq(status.busy | ~flushed)
