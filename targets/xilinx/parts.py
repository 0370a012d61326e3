"""The two chips that a ZC706 can carry. Their FFG900 packages have the same pins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    name: str
    """Also the name of the accelerator's configuration that fits it."""
    idcode: int
    """Without the top four bits, which give the revision."""
    dsp: int
    bram36: int
    lut: int

    @property
    def device(self) -> str:
        return f"{self.name}ffg900-2"

    @property
    def ff(self) -> int:
        return 2 * self.lut


PARTS = {
    part.name: part
    for part in (
        Part("xc7z100", idcode=0x3736093, dsp=2020, bram36=755, lut=277_400),
        Part("xc7z045", idcode=0x3731093, dsp=900, bram36=545, lut=218_600),
    )
}
DEFAULT_PART = "xc7z100"
