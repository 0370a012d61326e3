"""When a group's sums leave the array, and where they are written."""

from migen import Cat, Signal

from litenpu.config import Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.position import Access
from litenpu.cores.control.decoder import Fields
from litenpu.cores.conv.mac_array import MacArray
from litenpu.cores.conv.pool import Pool
from litenpu.cores.conv.window import Window
from litenpu.cores.lib.block import sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value


class Drain(Pipeline):
    """Sums leave in turns: the first half of the lanes, the second, then those of a paired plane.

    Ports, with their cycles since a sum's last tap: `begins` (1) and, for the paired plane,
    `partner`; `turn` (`at_sums` − 1 on); `pool_valid` and `pool_first` (`at_pool` − 1 on); `writes`
    (the pool's latency later), which `will_write` announces `notice` cycles ahead; `done`.
    Throughput: a turn a cycle.
    """

    def __init__(
        self,
        config: Config,
        command: Fields,
        window: Window,
        at_sums: int,
        at_pool: int,
        notice: int,
    ) -> None:
        self._config, self._command = config, command
        taps, at_write = window.taps, at_pool + Pool.LATENCY
        self.begins = begins = self.register(taps.sum_last & ~command.suspend)
        self.partner = partner = self._partner(begins)
        turn = Cat(self.register(begins | partner), self._both_halves(partner))
        self.turn = self.delay(turn[: config.clock_ratio], at_sums - 2)
        self.pool_valid = self._all_turns(begins, at_pool - 2)
        self.pool_first = self._all_turns(begins & self.register(taps.pool_first), at_pool - 2)

        finishes = self.register(taps.group_last & ~command.suspend)
        self.will_write = self._all_turns(finishes, at_write - 1 - notice)
        self.writes = [
            self.delay(self._for_both_planes(write), at_write - Window.LATENCY - 2)
            for write in self._in_halves(window.writes, self.delay(finishes, Window.LATENCY - 1))
        ]
        at_last_plane = at_write + MacArray.PARTNER_LAG * (config.clock_ratio - 1)
        # Whoever waits for this takes longer to reach the line buffer than the last write does.
        self.done = sharp_delay(self, taps.command_last, at_last_plane - 4)

    def _partner(self, pulse: Value) -> Signal:
        return self.delay(pulse & self._command.paired, MacArray.PARTNER_LAG)

    def _both_halves(self, pulse: Value) -> Value:
        return pulse | self.register(pulse)

    def _all_turns(self, pulse: Value, cycles: int) -> Signal:
        """`pulse`, `cycles` later and as long as a group takes to leave the array."""
        return self.delay(self._both_halves(pulse | self._partner(pulse)), cycles)

    def _in_halves(self, writes: list[Access], finishes: Signal) -> list[Access]:
        """The window's writes, first half then second half, from a cycle after `finishes`."""
        config, second = self._config, self.register(finishes)
        merged = []
        for lane in range(config.drain_pixels):
            early, *others = writes[lane :: config.drain_pixels]
            valid, target = finishes & early.valid, early.position
            for late in (self.delay(other, 1) for other in others):
                valid |= second & late.valid
                target = position.choose(second, late.position, target)
            merged.append(Access(self.register(valid), position.registered(self, config, target)))
        return merged

    def _for_both_planes(self, write: Access) -> Access:
        """`write` a cycle later, and again for its partner, as late as `position.add` is."""
        config, again = self._config, self._partner(write.valid)
        beyond = position.add(self, config, write.position, self._command.target_pair)
        target = position.choose(again, beyond, write.position)
        return Access(self.register(write.valid | again), position.registered(self, config, target))
