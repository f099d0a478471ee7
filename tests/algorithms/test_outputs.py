import os
import shutil

import pytest
from datasets import BUNDLED
from qgis_support import columns_of, make_layer, refusal, run

CELLS = BUNDLED / "meuse_cells.gpkg"


@pytest.mark.parametrize(
    "output",
    ["{}/cells.gpkg", "{}/cells", "ogr:dbname='{}/cells.gpkg' table=\"MEUSE_cells\" (geom)"],
)
def test_an_output_that_is_also_the_input_is_refused(meuse_zinc, tmp_path, output):
    path = shutil.copy(CELLS, tmp_path / "cells.gpkg")
    source = f"{path}|layername=meuse_cells"
    message = refusal(
        "predictpoints", MODEL=meuse_zinc, INPUT=source, OUTPUT=output.format(tmp_path)
    )
    assert "would overwrite" in message
    assert len(columns_of(path)["dist"]) == 3103


def test_a_folder_that_is_not_there_is_named(meuse_zinc, tmp_path):
    output = tmp_path / "nowhere" / "out.gpkg"
    assert "nowhere" in refusal("predictpoints", MODEL=meuse_zinc, INPUT=CELLS, OUTPUT=output)


def test_a_bad_target_cell_is_found_before_an_earlier_output_is_touched(tmp_path):
    (tmp_path / "out.gpkg").write_text("earlier")
    targets = make_layer([(180_000, 331_500)] * 3, {"dist": ["0.1", "0.2", "abc"]}, "EPSG:28992")
    message = refusal(
        "kriging",
        INPUT=BUNDLED / "meuse_samples.gpkg",
        FIELD="zinc",
        COVARIATES="dist",
        TARGETS=targets,
        OUTPUT=tmp_path / "out.gpkg",
        PREDICTIONS="memory:",
    )
    assert "'abc' in row 3" in message
    assert (tmp_path / "out.gpkg").read_text() == "earlier"


def test_a_null_fid_loses_no_row(meuse_zinc, tmp_path):
    layer = make_layer(
        [(180_000, 331_500)] * 3, {"fid": [1, None, 2], "dist": [0.1] * 3}, "EPSG:28992"
    )
    run("predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT=tmp_path / "out.gpkg")
    assert len(columns_of(tmp_path / "out.gpkg")["fid_in"]) == 3


def test_a_destination_that_is_not_a_regular_file_is_left_alone(tmp_path):
    os.mkfifo(pipe := tmp_path / "model.json")
    assert "is not a file" in refusal(
        "kriging", INPUT=BUNDLED / "meuse_samples.gpkg", FIELD="zinc", MODEL=pipe
    )
    assert pipe.is_fifo()
