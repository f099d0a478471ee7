import pytest
from installing import Profile


@pytest.fixture(scope="session")
def installed(qgis_app, tmp_path_factory):
    """A clean profile with the plugin installed from its zip."""
    return Profile(tmp_path_factory.mktemp("profile")).install_zip()
