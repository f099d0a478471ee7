"""The manual's recipe for Dask, on a local cluster. It needs no QGIS: see scripts/test-newest."""

import os
import re
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import DATA, METALS, ROOT

from mixatlas.core import fit_kriging, fit_mixtures, load_model, predict, save_model

MEUSE = pd.read_csv(DATA / "meuse.csv")
WHERE = {"xy": ("x", "y"), "crs": "EPSG:28992", "covariates": ["dist"]}
MODELS = {
    "kriging": lambda: fit_kriging(MEUSE, "zinc", **WHERE).model,
    "mixtures": lambda: fit_mixtures(MEUSE, METALS, **WHERE, components=2).model,
    "learned": lambda: load_model(DATA / "models" / "v3" / "linear.model.json"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_partitions_are_predicted_as_the_whole_table_is(tmp_path, kind):
    model = MODELS[kind]()
    save_model(model, tmp_path / "model.json")
    addresses = pd.concat([MEUSE] * 600, ignore_index=True).drop(columns=METALS)
    addresses[["x", "y"]] += np.random.default_rng(0).integers(-90, 90, (len(addresses), 2))
    addresses.loc[3, "dist"] = np.nan
    addresses["id"] = addresses.index
    partitions = dd.from_pandas(addresses, npartitions=4)
    # Two partitions are large enough for tiles, one is not, and a filter leaves the last empty.
    partitions[partitions["id"] < 60_000].to_parquet(tmp_path / "addresses")

    manual = (ROOT / "docs" / "dask.md").read_text(encoding="utf-8")
    (tmp_path / "recipe.py").write_text(re.search("```python\n(.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "mixatlas").symlink_to(ROOT)
    settings = {**os.environ, "PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "recipe.py"], cwd=tmp_path, env=settings, check=True)

    found = pd.read_parquet(tmp_path / "predicted").sort_index()
    expected = pd.DataFrame(predict(model, addresses[:60_000], xy=("x", "y")))
    assert found.pop("reason").fillna("").tolist() == expected.pop("reason").fillna("").tolist()
    np.testing.assert_allclose(found[expected.columns], expected, rtol=1e-4, atol=1e-5)
    assert expected["reliable"][3] == 0
