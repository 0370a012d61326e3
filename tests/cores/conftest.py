import pytest

from support.bench import ALL_CONFIGS, Bench


@pytest.fixture
def bench(request):
    """A freshly powered accelerator: `small`, unless the test names another."""
    model = Bench(ALL_CONFIGS[getattr(request, "param", "small")], seed=len(request.node.name))
    yield model
    model.close()
