"""The sensor's model against a known mode: 640×480 at 30 frames a second, from 24 MHz."""

import pytest

from litenpu.sim.ov5640_mode import Mode

BYTES = {0x3034: 0x1A, 0x3035: 0x11, 0x3036: 70, 0x3037: 0x13, 0x3103: 3, 0x3108: 1}
BYTES |= {0x3814: 0x31, 0x3815: 0x31, 0x3820: 0x41, 0x3821: 7, 0x3824: 2, 0x460C: 0x22}
BYTES |= {0x4300: 0x30, 0x5001: 0xA3}
WORDS = {0x3802: 4, 0x3804: 2623, 0x3806: 1947, 0x3808: 640, 0x380A: 480}
WORDS |= {0x380C: 1896, 0x380E: 984, 0x3810: 16, 0x3812: 6}


def vga(changes):
    words = {at + n: byte for at, word in WORDS.items() for n, byte in enumerate(word.to_bytes(2))}
    return Mode(BYTES | words | changes, 24e6)


def test_it_has_its_published_pixel_clock_and_frame_rate():
    mode = vga({})
    assert mode.objection is None
    assert mode.pclk_freq == 56e6
    assert 1 / (984 * mode.line_seconds) == pytest.approx(30, abs=0.05)


def test_the_plain_readout_is_a_mirror_image():
    assert vga({}).flipped == (False, False)
    assert vga({0x3821: 1}).flipped == (True, False)
    assert vga({0x3820: 0x47}).flipped == (False, True)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({0x3103: 0x11}, "not come from the PLL"),
        ({0x3034: 0x10}, "neither 8 nor 10 bits"),
        ({0x3037: 0x10}, "pre-divider"),
        ({0x3037: 0x18}, "3.0 MHz, not 4 to 27"),
        ({0x3036: 129, 0x3037: 0x14}, "above 127 it is even"),
        ({0x3036: 126}, "1008 MHz, not 500 to 1000"),
        ({0x3824: 1}, "PCLK is 112.0 MHz"),
        ({0x460C: 0x20}, "PCLK is 112.0 MHz"),
        ({0x3824: 4}, "1280 bytes do not fit"),
        ({0x3805: 0x40}, "beyond the array's 2624 columns"),
        ({0x3806: 1}, "192 rows for a picture of 480"),
        ({0x380C: 4}, "1280 columns need more time than 1128 (380C)"),
        ({0x380E: 2}, "960 rows need more time than 728 (380E)"),
        ({0x5001: 0x83}, "the scaler (5001) is off"),
        ({0x3814: 0x11, 0x380C: 11}, "binned (3821) but not subsampled"),
        ({0x3820: 0x43}, "bits 1 and 2 of 3820 differ"),
        ({0x501F: 1}, "neither YUV422 nor RGB565"),
        ({0x3809: 0x81}, "641, which is odd"),
    ],
)
def test_an_illegal_set_is_named(changes, reason):
    assert reason in vga(changes).objection
