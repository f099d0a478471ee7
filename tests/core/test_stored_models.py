"""Files that released versions saved. Never rewrite them: add new ones beside them."""

import json

import numpy as np
import pytest
from datasets import DATA, read_csv

from mixatlas.core import load_model, predict

FILES = sorted((DATA / "models").glob("v*/*.model.json"))


def test_every_kind_of_model_has_a_stored_file():
    documents = [json.loads(path.read_text()) for path in FILES]
    kinds = {document.get("scorer", document)["kind"] for document in documents}
    assert kinds == {"kriging", "classes", "mixtures", "trees", "linear", "prepared"}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_still_predicts_the_same(path):
    cells = {name: column[::400] for name, column in read_csv(DATA / "meuse_grid.csv").items()}
    cells["year"] = np.full(len(cells["x"]), 2001)
    columns = predict(load_model(path), cells, xy=("x", "y"), pollutants=True)
    expected = json.loads(path.with_name(path.name.replace(".model.", ".expected.")).read_text())
    if path.name == "prepared.model.json":  # Exported without the rows that it was trained on.
        assert np.isnan(columns["reliable"]).all()
        del expected["reliable"], expected["reason"]
    for name, values in expected.items():
        if columns[name].dtype == object:
            assert columns[name].tolist() == values
        else:
            np.testing.assert_allclose(columns[name], np.array(values, dtype=float), rtol=1e-8)
