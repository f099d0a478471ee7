"""GeoDataFrames, held against plain tables, gstat and the measures of shapely and pyproj."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
from datasets import BUNDLED, DATA
from shapely import LineString, MultiPoint, Point, Polygon, box
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

from mixatlas.core import (
    InputError,
    Kriging,
    SpatialFolds,
    area_means,
    exposure_history,
    fit_kriging,
    health_effects,
    next_samples,
    predict,
    regional_importance,
    simulate_maps,
)

GSTAT = {"nugget": 20_000, "sill": 120_000, "range": 400, "transform": "none", "folds": 2}
SAMPLES, CELLS, BLOCKS = (
    gpd.read_file(BUNDLED / f"meuse_{name}.gpkg") for name in ("samples", "cells", "blocks")
)
FEW = CELLS[::100]


def plain(frame):
    return pd.DataFrame(frame.drop(columns="geometry")).assign(
        x=frame.geometry.x, y=frame.geometry.y
    )


@pytest.fixture(scope="module")
def model():
    return fit_kriging(SAMPLES, "zinc", **GSTAT).model


def test_shapes_give_what_columns_give(model):
    other = fit_kriging(plain(SAMPLES), "zinc", xy=("x", "y"), crs=SAMPLES.crs, **GSTAT).model
    assert (other.space.crs, other.space.unit) == ("EPSG:28992", "m")
    columns = predict(other, plain(FEW), xy=("x", "y"))
    assert isinstance(columns, dict)
    assert predict(model, FEW)["pred"].to_numpy() == pytest.approx(columns["pred"])


@pytest.mark.parametrize("crs", [4326, 3857, 32631])
def test_targets_are_reprojected_and_come_back_as_they_were(model, crs):
    targets = FEW.to_crs(crs).set_axis(["twice"] * len(FEW))
    found = predict(model, targets)
    assert isinstance(found, gpd.GeoDataFrame)
    assert found.crs == targets.crs
    assert found.index.equals(targets.index)
    assert list(found.geometry) == list(targets.geometry)
    assert "pred" not in targets
    assert list(found["pred"]) == pytest.approx(list(predict(model, FEW)["pred"]), rel=1e-4)


@pytest.mark.parametrize("crs", [4326, 4230, 3857, "OGC:CRS84"])
def test_degrees_and_web_mercator_are_measured_on_the_globe(model, crs):
    own = fit_kriging(SAMPLES.to_crs(crs), "zinc", **GSTAT).model
    assert own.space.geographic
    assert list(predict(own, FEW)["pred"]) == pytest.approx(
        list(predict(model, FEW)["pred"]), rel=0.02
    )


def test_a_crs_object_says_that_columns_are_degrees():
    degrees = SAMPLES.to_crs(4326).set_crs(4283, allow_override=True)
    fit = fit_kriging(plain(degrees), "zinc", xy=("x", "y"), crs=degrees.crs, **GSTAT)
    assert (fit.model.space.geographic, fit.model.space.crs) == (True, "EPSG:4283")


def test_any_shape_is_a_place_and_none_is_marked(model):
    x, y = 179_500, 331_000
    shapes = [
        Point(x, y),
        MultiPoint([(x - 50, y), (x + 50, y)]),
        box(x - 9, y - 9, x + 9, y + 9),
        LineString([(x - 9, y), (x, y), (x + 9, y)]),
        None,
        Point(),
    ]
    found = predict(model, gpd.GeoDataFrame({"pred": range(6)}, geometry=shapes, crs=28992))
    assert list(found["pred"][:4]) == pytest.approx([found["pred"][0]] * 4)
    assert list(found["reliable"]) == [1, 1, 1, 1, 0, 0]
    assert list(found["pred_2"]) == list(range(6))


def test_a_missing_or_wrong_crs_is_refused(model):
    with pytest.raises(InputError, match="set_crs"):
        predict(model, FEW.set_crs(None, allow_override=True))
    with pytest.raises(InputError, match="do not fit its CRS"):
        fit_kriging(SAMPLES.set_crs(4326, allow_override=True), "zinc")
    with pytest.raises(InputError, match="wrong CRS"):
        simulate_maps(model, FEW.set_crs(32631, allow_override=True))
    with pytest.raises(InputError, match="holds no polygons"):
        area_means(model, FEW)


def test_areas_in_another_crs_equal_gstats_blocks(model):
    gstat = pd.read_csv(DATA / "meuse_block_kriging.csv")
    squares = [box(x - 100, y - 100, x + 100, y + 100) for x, y in zip(gstat["x"], gstat["y"])]
    found = area_means(model, gpd.GeoSeries([*squares, None], crs=28992).to_crs(4326))
    assert found.crs == "EPSG:4326"
    assert list(found["pred"][:-1]) == pytest.approx(list(gstat["pred"]), rel=0.005)
    assert found["reason"].iloc[-1] == "no shape"


@pytest.mark.parametrize("crs", [28992, 4326, "+proj=utm +zone=31 +units=ft +datum=WGS84"])
def test_the_area_over_is_in_square_metres(crs):
    own = fit_kriging(SAMPLES.to_crs(crs), "zinc", **GSTAT).model
    ring = box(179_000, 330_000, 180_000, 331_000) - box(179_200, 330_200, 179_700, 330_700)
    bow_tie = Polygon([(179e3, 330e3), (180e3, 331e3), (180e3, 330e3), (179e3, 331e3)])
    found = area_means(own, gpd.GeoSeries([ring, bow_tie], crs=28992), threshold=-1e5)
    assert list(found["area_over"]) == pytest.approx([750_000, 500_000], rel=0.002)


def test_an_area_across_the_date_line_keeps_its_size():
    rng = np.random.default_rng(0)
    x, y = rng.uniform((178, -19), (182, -15), (40, 2)).T
    shapes = gpd.points_from_xy((x + 180) % 360 - 180, y, crs=4326)
    own = fit_kriging(gpd.GeoDataFrame({"v": x + y}, geometry=shapes), "v", folds=2).model
    square = box(179, -18, 181, -16).segmentize(0.05)
    found = area_means(own, gpd.GeoSeries([square], crs=4326).to_crs(3460), threshold=0)
    size, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(square)
    assert found["area_over"][0] == pytest.approx(abs(size), rel=1e-4)
    assert found["pred"][0] == pytest.approx(163, abs=0.05)


def test_polygons_are_the_regions_that_a_spatial_join_gives():
    def zinc(rows):
        return 900 * rows["dist"] + rows["soil"]

    halves = BLOCKS.assign(half=np.where(BLOCKS.centroid.y > 331_500, "north", "south"))
    rows = CELLS[::7]
    asked = {"features": ["dist", "soil"], "min_samples": 20, "repeats": 2}
    joined = regional_importance(zinc, rows, rows.sjoin(halves)["half"].loc[rows.index], **asked)
    found = regional_importance(zinc, rows, halves.to_crs(4326), region_field="half", **asked)
    assert found.matrix == pytest.approx(joined.matrix)
    assert list(found.table["region"]) == ["north", "south"]
    sizes = halves.dissolve("half").area
    assert list(found.table.to_crs(28992).area) == pytest.approx(list(sizes), rel=1e-4)
    unnamed = regional_importance(zinc, rows, BLOCKS, **asked).table
    assert list(unnamed["region"]) == [str(row) for row in BLOCKS.index]
    assert list(unnamed.geometry) == list(BLOCKS.geometry)


def test_new_sites_are_points_in_the_area(model):
    area = BLOCKS[:3].to_crs(4326)
    sites = next_samples(model, 3, area=area)
    assert list(sites["rank"]) == [1, 2, 3]
    assert sites.crs == area.crs
    assert sites.within(area.union_all().buffer(1e-7)).all()


def test_tables_about_people_have_no_shapes(model):
    homes = FEW.assign(who=range(len(FEW)), first=2010, last=2015)
    found = exposure_history(
        model, homes, subject_field="who", start_field="first", end_field="last"
    )
    assert type(found) is pd.DataFrame
    assert list(found["pred"]) == pytest.approx(list(predict(model, FEW)["pred"]))


def test_a_polygons_exposure_is_its_mean(model):
    means = area_means(model, BLOCKS)["pred"]
    rate = 3 + means / 50 + np.random.default_rng(0).normal(size=len(BLOCKS))
    study = health_effects(model, BLOCKS.assign(level=rate), "level", bootstrap=0)
    assert type(study.table) is pd.DataFrame
    assert list(study.table["estimate"]) == pytest.approx(np.polyfit(means, rate, 1)[::-1])


def test_scikit_learn_gets_the_same_from_shapes_as_from_columns():
    shapes = SAMPLES[["dist", "geometry"]]
    by_columns = clone(Kriging(xy=("x", "y"), crs=SAMPLES.crs, **GSTAT))
    folds = SpatialFolds(3, xy=("x", "y"))
    expected = cross_val_predict(by_columns, plain(shapes), SAMPLES["zinc"], cv=folds)
    found = cross_val_predict(Kriging(**GSTAT), shapes, SAMPLES["zinc"], cv=SpatialFolds(3))
    assert found == pytest.approx(expected)
