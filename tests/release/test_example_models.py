"""The example models, through qgis_process."""

import datetime
import json

import numpy as np
from datasets import BUNDLED, DATA, METALS, read_csv
from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis_support import columns_of, legend

SAMPLES = BUNDLED / "meuse_samples.gpkg"


def outputs(algorithm, **paths):
    """A model's outputs are named after the algorithm that makes them."""
    return {f"{algorithm}:{name}": path for name, path in paths.items()}


def test_daily_data_to_addresses(installed, tmp_path):
    meuse = read_csv(DATA / "meuse.csv")
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in range(0, 366, 7)]
    lines = [
        f"{i + 1},{day},{metal},{meuse[metal][i]}"
        for i in range(155)
        for day in days
        for metal in METALS
    ]
    (tmp_path / "daily.csv").write_text("\n".join(["fid,date,metal,value", *lines]))
    installed.run(
        "mixatlas:Daily data to addresses",
        INPUT=tmp_path / "daily.csv",
        SITE_FIELDS="fid",
        DATE_FIELD="date",
        VALUE_FIELDS="value",
        POLLUTANT_FIELD="metal",
        SITES=SAMPLES,
        FIELDS=";".join(METALS),
        ADDRESSES=BUNDLED / "meuse_cells.gpkg",
        COVARIATES="dist",
        COMPONENTS=1,
        METHOD=1,
        **outputs("fitmixtures", Report=tmp_path / "report.html"),
        **outputs("predictpoints", Predictions=tmp_path / "out.gpkg"),
    )
    layer = QgsVectorLayer(str(tmp_path / "out.gpkg"))
    assert np.isfinite(columns_of(layer)["pc1"]).sum() == 3103
    assert legend(layer)[0].startswith("Mixture pc1")
    assert "traditional sparse PCA" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_daily_files_of_several_years_to_histories(installed, tmp_path):
    meuse, files = read_csv(DATA / "meuse.csv"), []
    for year, factor in ((2019, 1), (2020, 3)):
        days = [datetime.date(year, 1, 1) + datetime.timedelta(n) for n in range(0, 365, 7)]
        lines = [
            f"{i + 1},{day},{factor * meuse['zinc'][i] + i % 7 * factor**2}"
            for i in range(0, 155, 2)
            for day in days
        ]
        files.append(tmp_path / f"daily_{year}.csv")
        files[-1].write_text("\n".join(["site,date,zinc", *lines]))
    sites = [f"{i + 1},{meuse['x'][i]},{meuse['y'][i]},{meuse['dist'][i]}" for i in range(155)]
    (tmp_path / "sites.csv").write_text("\n".join(["site,x,y,dist", *sites]))
    place = f"{meuse['x'][0]},{meuse['y'][0]},{meuse['dist'][0]}"
    rows = [f"early,2019,2019,{place}", f"late,2020-01-01,,{place}", f"both,2019,2020,{place}"]
    (tmp_path / "cohort.csv").write_text("\n".join(["id,start,end,x,y,dist", *rows]))
    installed.run(
        "mixatlas:Daily data to histories",
        INPUT=files,
        SITE_FIELDS="site",
        DATE_FIELD="date",
        VALUE_FIELDS="zinc",
        SITES=tmp_path / "sites.csv",
        ADDRESSES=tmp_path / "cohort.csv",
        SUBJECT_FIELD="id",
        START_FIELD="start",
        END_FIELD="end",
        COVARIATES="dist",
        **outputs("kriging", Report=tmp_path / "report.html"),
        **outputs("exposurehistory", Exposures=tmp_path / "out.gpkg"),
    )
    found = columns_of(tmp_path / "out.gpkg")["pred"]
    np.testing.assert_allclose(found / meuse["zinc"][0], [1, 3, 2], rtol=0.05)


def test_monitors_to_a_raster(installed, tmp_path):
    paths = {"Raster": tmp_path / "out.tif", "Unreliable": tmp_path / "hatch.gpkg"}
    installed.run(
        "mixatlas:Monitors to a raster",
        INPUT=SAMPLES,
        FIELD="zinc",
        TRANSFORM=2,
        COVARIATE_RASTERS=BUNDLED / "meuse_covariates.tif",
        CATEGORICAL_RASTERS="soil;ffreq",
        **outputs("kriging", Report=tmp_path / "report.html"),
        **outputs("predictraster", **paths),
    )
    raster, hatch = QgsRasterLayer(str(paths["Raster"])), QgsVectorLayer(str(paths["Unreliable"]))
    assert raster.renderer().type() == "singlebandpseudocolor"
    assert legend(hatch)[0].startswith("Hatched")
    assert "zinc is modelled on the log scale." in (tmp_path / "report.html").read_text(
        encoding="utf-8"
    )


def test_samples_to_an_importance_map_from_its_file(installed, tmp_path):
    installed.run(
        installed.plugins / "mixatlas" / "resources" / "models" / "samples_to_importance.model3",
        INPUT=BUNDLED / "meuse_cells.gpkg",
        TARGET="soil",
        FEATURES="dist;ffreq",
        LEARNER=1,
        REGIONS=BUNDLED / "meuse_blocks.gpkg",
        MIN_SAMPLES=30,
        **outputs("trainmodel", Model=tmp_path / "model.json"),
        **outputs("regionalimportance", Dominant=tmp_path / "out.gpkg"),
    )
    layer = QgsVectorLayer(str(tmp_path / "out.gpkg"))
    assert columns_of(layer)["n"].sum() == 3103
    assert legend(layer)[-1].startswith("Hatched")
    assert json.loads((tmp_path / "model.json").read_text())["scorer"]["kind"] == "linear"


def test_samples_and_rasters_to_an_explained_map(installed, tmp_path):
    installed.run(
        "mixatlas:Samples and rasters to an explained map",
        INPUT=SAMPLES,
        TARGET="zinc",
        COVARIATE_RASTERS=BUNDLED / "meuse_covariates.tif",
        CATEGORICAL_RASTERS="soil;ffreq",
        **outputs("trainmodel", Model=tmp_path / "model.json"),
        **outputs("predictraster", Susceptibility=tmp_path / "map.tif"),
        **outputs("explainpoints", Contributions=tmp_path / "why.gpkg"),
        **outputs("regionalimportance", Dominant=tmp_path / "out.gpkg"),
    )
    assert QgsRasterLayer(str(tmp_path / "map.tif")).isValid()
    why, regions = (columns_of(tmp_path / name) for name in ("why.gpkg", "out.gpkg"))
    assert np.mean(why["top"] == "dist") > 0.6
    assert (regions["n"], regions["dominant"], regions["direction"]) == (
        [155],
        ["dist"],
        ["lowers"],
    )


def test_samples_to_the_area_over_a_limit(installed, tmp_path):
    installed.run(
        "mixatlas:Samples to the area over a limit",
        INPUT=SAMPLES,
        FIELD="zinc",
        AREAS=BUNDLED / "meuse_blocks.gpkg",
        THRESHOLD=500,
        COUNT=4,
        **outputs("areameans", Areas=tmp_path / "areas.gpkg"),
        **outputs("nextsamples", Sites=tmp_path / "sites.gpkg"),
    )
    areas = columns_of(tmp_path / "areas.gpkg")
    assert (areas["area_over_lo"] < areas["area_over_hi"]).all()
    assert columns_of(tmp_path / "sites.gpkg")["rank"].tolist() == [1, 2, 3, 4]


def test_monitors_to_a_health_impact(installed, tmp_path):
    installed.run(
        "mixatlas:Monitors to a health impact",
        INPUT=SAMPLES,
        FIELD="zinc",
        COVARIATES="dist",
        PLACES=BUNDLED / "meuse_cells.gpkg",
        WEIGHT_FIELD="soil",
        RATE=0.01,
        RISK=1.001,
        **outputs("healthimpact", Cases=tmp_path / "cases.gpkg"),
    )
    found = columns_of(tmp_path / "cases.gpkg")
    expected = found["soil"] * 0.01 * (1 - 1.001 ** (-found["exposure"] / 10))
    np.testing.assert_allclose(found["cases"], expected, rtol=0.03)
