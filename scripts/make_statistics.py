"""Makes the calibration statistics that ship with the known models."""

import argparse

from litenpu import zoo
from litenpu.compiler.calibration import Samples
from litenpu.quantiser import calibrate
from litenpu.quantiser.statistics import shipped_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder of varied photos, none of which is ever scored")
    samples = Samples(parser.parse_args().photos)
    for name in zoo.KNOWN:
        model = zoo.known(name)
        maps = samples.maps(model.interface.input, model.preprocessing)
        calibrate(model.network, maps).save(shipped_path(name))
        print(shipped_path(name))


if __name__ == "__main__":
    main()
