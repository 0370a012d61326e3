"""`litenpu bridge --uart-port`, on a pseudo-terminal that leads to a simulated UARTBone."""

import os
import select
import struct
import threading
import tty

import numpy as np
import pytest

from litenpu.sim.machine import Line
from litenpu.sim.simulator import Simulator
from support.board_bridge import PATIENCE, board_bridge, litex_client
from support.socs import SYSTEMS

PLACE = 0x40_0000


class Wire:
    def __init__(self):
        self.machine = Simulator(SYSTEMS["small"]).machine
        self.ours, self.theirs = os.openpty()
        tty.setraw(self.theirs)
        self.losses, self.open = 0, True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        while self.open:
            if not select.select([self.ours], [], [], 0.05)[0]:
                continue
            self.machine.send(Line.BRIDGE, os.read(self.ours, 1 << 16))
            answer, more = b"", True
            while more or self.machine.unsent(Line.BRIDGE):
                self.machine.run(200)
                answer += (more := self.machine.receive(Line.BRIDGE))
            if answer and self.losses:
                self.losses, answer = self.losses - 1, answer[:-1]
            os.write(self.ours, answer)

    def close(self):
        if self.open:
            self.open = False
            self._thread.join()
            os.close(self.ours)
            os.close(self.theirs)


@pytest.fixture
def wire():
    wire = Wire()
    yield wire
    wire.close()


@pytest.fixture
def bridge(wire, tmp_path):
    with board_bridge(tmp_path, "--uart-port", os.ttyname(wire.theirs)) as bridge:
        yield bridge


def test_a_lost_answer_is_asked_for_again(wire, bridge):
    data = np.random.default_rng(0).bytes(1020)
    words, address = list(struct.unpack("<255I", data)), wire.machine.map.memory.base + PLACE
    with litex_client(bridge.port) as client:
        client.write(address, words)
        wire.losses = 1
        assert client.read(address, 255) == words
        assert client.read(address, 3, burst="fixed") == words[:1] * 3
    assert wire.machine.read(PLACE, 1020) == data
    assert wire.losses == 0


def test_a_silent_soc_drops_the_client_and_a_lost_port_ends_the_bridge(wire, bridge):
    scratch = wire.machine.map.register("ctrl_scratch")
    wire.losses = 100
    with litex_client(bridge.port) as client, pytest.raises(ConnectionResetError):
        client.read(scratch)
    wire.losses = 0
    with litex_client(bridge.port) as client:
        assert client.read(scratch) == 0x12345678
        wire.close()
        with pytest.raises(ConnectionResetError):
            client.read(scratch)
    assert bridge.wait(PATIENCE) == 1
    assert b"has failed" in bridge.stderr.read()
