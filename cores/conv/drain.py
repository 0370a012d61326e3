"""When a group's sums leave the array, and where they are written."""

from migen import Cat, Signal

from litenpu import timing
from litenpu.config import Config
from litenpu.cores.buffers import position
from litenpu.cores.buffers.position import Access, new_accesses
from litenpu.cores.control.decoder import Fields
from litenpu.cores.conv.taps import Flags
from litenpu.cores.lib.block import sharp_delay
from litenpu.cores.lib.pipeline import Pipeline, Value
from litenpu.timing import CONTROL_LEAD, HALF_LAG, PARTNER_LAG, POSITION_ADD, WRITE_NOTICE

FIRST_TURN = 1
"""The cycle in which the first turn's controls are made. They are delayed from there."""


class Drain(Pipeline):
    """Controls the stages behind the accumulators, which take half a group in a cycle.

    The sums therefore leave in turns, one a cycle:

        turn 0: the first half of the lanes     turn 2: the first half, a pair's second plane
        turn 1: the second half                 turn 3: the second half, a pair's second plane

    Cycle 0 is that of a sum's last tap. The cycles are those of turn 0, and turn n is n later.

    Ports:
      in   command         Convolve               steady
      in   flags           Flags                  0
      in   targets         pixels × Access        after.window
             Where each lane's result goes.
      out  plane_leaves    1                      FIRST_TURN                     A pulse for turn 0.
      out  partner_leaves  1                      FIRST_TURN + PARTNER_LAG       A pulse for turn 2.
      out  turn            clock_ratio            at.select - CONTROL_LEAD + n   The number n.
      out  pool_valid      1                      at.pool - CONTROL_LEAD
      out  pool_first      1                      at.pool - CONTROL_LEAD
             The maximum starts anew.
      out  will_write      1                      at.shared_port - WRITE_NOTICE
             Claims the shared port.
      out  writes          drain_pixels × Access  at.shared_port
             After the pool's last sum.
      out  done            1                      convolve_done
             After the command's last tap.
    """

    def __init__(
        self, config: Config, command: Fields, flags: Flags, targets: list[Access]
    ) -> None:
        self.plane_leaves = Signal()
        self.partner_leaves = Signal()
        self.turn = Signal(config.clock_ratio)
        self.pool_valid = Signal()
        self.pool_first = Signal()
        self.will_write = Signal()
        self.writes = new_accesses(config, config.drain_pixels)
        self.done = Signal()

        # # #

        self._config, self._command = config, command
        at, after = timing.arrivals(config), timing.departures(config)

        leaves = self.delay(flags.sum_last & ~command.suspend, FIRST_TURN)
        partner_leaves = self._for_partner(leaves)
        self.drive(self.plane_leaves, leaves)
        self.drive(self.partner_leaves, partner_leaves)

        second_half = self.delay(leaves | partner_leaves, HALF_LAG)
        second_plane = self._for_both_halves(partner_leaves)
        turn = Cat(second_half, second_plane)[: config.clock_ratio]
        self.drive(self.turn, self.align(turn, FIRST_TURN, at.select - CONTROL_LEAD))

        pool_starts = leaves & self.delay(flags.pool_first, FIRST_TURN)
        self.drive(self.pool_valid, self._for_all_turns(leaves, at.pool - CONTROL_LEAD))
        self.drive(self.pool_first, self._for_all_turns(pool_starts, at.pool - CONTROL_LEAD))

        pool_ends = self.delay(flags.group_last & ~command.suspend, FIRST_TURN)
        self.drive(self.will_write, self._for_all_turns(pool_ends, at.shared_port - WRITE_NOTICE))

        finished = self.align(pool_ends, FIRST_TURN, after.window)
        writes = self._merge_halves(targets, finished)
        writes = [self._add_partner(write) for write in writes]
        writes_at = after.window + 2  # Each of those two steps ends in a register.
        self.drive(self.writes, [self.align(one, writes_at, at.shared_port) for one in writes])

        self.drive(self.done, sharp_delay(self, flags.command_last, timing.convolve_done(config)))

    def _for_partner(self, pulse: Value) -> Signal:
        return self.delay(pulse & self._command.paired, PARTNER_LAG)

    def _for_both_halves(self, pulse: Value) -> Value:
        return pulse | self.delay(pulse, HALF_LAG)

    def _for_all_turns(self, pulse: Value, needed_at: int) -> Signal:
        """A pulse of cycle FIRST_TURN, stretched over all of a group's turns."""
        both_planes = pulse | self._for_partner(pulse)
        return self.align(self._for_both_halves(both_planes), FIRST_TURN, needed_at)

    def _merge_halves(self, targets: list[Access], first_half: Signal) -> list[Access]:
        """The writes of the first half of the lanes and then those of the second, a cycle later."""
        config = self._config
        second_half = self.delay(first_half, HALF_LAG)
        merged = []
        for lane in range(config.drain_pixels):
            valid = first_half & targets[lane].valid
            target = targets[lane].position
            late_lane = lane + config.drain_pixels
            if late_lane < config.pixels:  # With an odd number, the second half is one short.
                late = self.delay(targets[late_lane], HALF_LAG)
                valid |= second_half & late.valid
                target = position.choose(second_half, late.position, target)
            merged.append(Access(self.register(valid), position.registered(self, config, target)))
        return merged

    def _add_partner(self, write: Access) -> Access:
        """`write` a cycle later, and PARTNER_LAG after that the same in a pair's second plane."""
        config = self._config
        again = self._for_partner(write.valid)
        partner = position.add(self, config, write.position, self._command.target_pair)
        partner = self.align(partner, POSITION_ADD, PARTNER_LAG)
        target = position.choose(again, partner, write.position)
        return Access(self.register(write.valid | again), position.registered(self, config, target))
