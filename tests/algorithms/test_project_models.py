"""A project finds its models after it has been moved, copied or saved elsewhere."""

import shutil

import pytest
from qgis.core import QgsProject

from mixatlas.algorithms.desktop.models import ProjectModels
from mixatlas.algorithms.framework.hooks import Fitted


def model_in(folder):
    layers = f"{folder}/data.gpkg|layername=sites", [f"{folder}/dist.tif"]
    return Fitted(f"{folder}/models/m.json", "zinc", True, ["dist"], *layers)


@pytest.fixture(params=["p.qgz", "p.qgs"])
def saved(request, tmp_path):
    """A project that was first saved after the fit, its models, and its file."""
    file = tmp_path / "study" / request.param
    (file.parent / "models").mkdir(parents=True)
    for name in ("models/m.json", "data.gpkg", "dist.tif"):
        (file.parent / name).touch()
    project = QgsProject()
    models = ProjectModels(project)
    models.follow_project()
    models.add(model_in(file.parent))
    assert project.write(str(file))
    yield project, models, file
    models.leave_project()


@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_project_offers_its_own_model(saved, transfer, tmp_path):
    project, models, file = saved
    transfer(file.parent, other := tmp_path / "other")
    assert project.read(str(other / file.name))
    assert models.all() == [model_in(other)]
    assert models.file(models.all()[0]) == other / "models" / "m.json"
    assert not project.isDirty()


def test_a_project_saved_in_another_folder_keeps_the_same_model(saved, tmp_path):
    project, models, file = saved
    assert project.read(str(file))
    assert project.write(str(tmp_path / file.name))
    assert project.read(str(tmp_path / file.name))
    assert models.all() == [model_in(file.parent)]


def test_a_project_opened_before_the_plugin_starts_is_followed(saved, tmp_path):
    _, _, file = saved
    shutil.copytree(file.parent, other := tmp_path / "other")
    project = QgsProject()
    assert project.read(str(other / file.name))
    models = ProjectModels(project)
    models.follow_project()
    assert models.all() == [model_in(other)]


def test_a_removed_model_does_not_come_back(saved):
    project, models, file = saved
    models.remove(model_in(file.parent))
    assert project.write()
    assert project.read()
    assert models.all() == []
