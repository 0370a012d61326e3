import os

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and "LITENPU_TEST_SLOW" not in os.environ:
        pytest.skip("takes minutes; set LITENPU_TEST_SLOW=1")
