import io

import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that are rendered after the test, since text fails only when it is drawn."""
    figure = Figure(dpi=30)
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), format="raw")
