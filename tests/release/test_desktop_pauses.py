"""In the real desktop, with pauses in which Qt ends the threads that did the work."""

import pytest
from desktop import in_the_desktop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def seen(installed, tmp_path_factory):
    """For each run, each loaded layer's CRS and whether that still has its definition."""
    return in_the_desktop(installed, tmp_path_factory.mktemp("pauses"), "pause_driver.py")


@pytest.mark.parametrize(
    ("run", "crs"), [("map", "EPSG:28992"), ("map in another CRS", "EPSG:3035")]
)
def test_a_raster_is_predicted_before_and_after_a_pause(seen, run, crs):
    assert seen[f"first {run}"] == seen[f"second {run}"] == [[crs, True]] * 2


def test_temporary_layers_keep_their_crs(seen):
    for run in ("fit", "first simulation", "second simulation"):
        assert seen[run]
        assert all(is_defined for _, is_defined in seen[run])
