"""`python -m litenpu`, for when the `litenpu` script is not on the path."""

import sys

from litenpu.cli import main

sys.exit(main())
