"""Regional importance on the forest case beside scikit-learn, and on a million samples."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance

from ..core import export_sklearn, load_model, regional_importance
from ..core.data.observations import Places
from ..core.data.response import Response
from ..core.data.space import Space
from ..core.data.table import Feature, Table
from ..core.models.learners.fold_models import FoldModels
from ..core.models.learners.samples import labelled
from ..core.models.learners.training import train_model
from ..core.validation.folds import make_folds
from .cases import FOREST, THREADS, data
from .harness import measured_process, row, scratch, timed, write_points, write_polygons
from .studies.learning import chile, splot


def forest_case() -> None:
    """Both models learn from all plots and are scored on all: only the time is of interest."""
    frame = pd.read_csv(data("forested/forested_wa.csv"))
    x, y, county = frame[FOREST], (frame["forested"] == "Yes").to_numpy(), frame["county"]
    estimator = HistGradientBoostingClassifier(random_state=0).fit(x, y)
    table = Table(tuple(map(Feature, FOREST)), x.to_numpy(float))
    samples = labelled(
        table, Response("forested", y * 1.0, ("0", "1")), np.full((len(y), 2), np.nan), Space()
    )
    own = train_model(samples).model
    own = replace(own, folds=FoldModels())

    export_sklearn(estimator, scratch("forest.json"))
    exported = load_model(scratch("forest.json"))
    same_seconds, same = timed(
        lambda: regional_importance(exported, x, county, y, groups="none", threads=THREADS), 2
    )
    own_seconds, _ = timed(
        lambda: regional_importance(own, x, county, y, groups="none", threads=THREADS), 2
    )
    object_seconds, _ = timed(
        lambda: regional_importance(estimator, x, county, y, groups="none"), 2
    )
    scored = [i for i, region in enumerate(same.regions) if region.features[0].measured]

    def per_region() -> np.ndarray:
        masks = [(county == same.regions[i].name).to_numpy() for i in scored]
        options = {"scoring": "roc_auc", "n_repeats": 10, "random_state": 0}
        results = [permutation_importance(estimator, x[m], y[m], **options) for m in masks]
        return np.array([result.importances_mean for result in results])

    peer_seconds, theirs = timed(per_region)
    agreement = np.corrcoef(theirs.ravel(), same.matrix[scored].ravel())[0, 1]
    for model, seconds, target in (
        ("the same model, exported", same_seconds, 15),
        ("the same, through its own `predict_proba`", object_seconds, 15),
        ("our trees", own_seconds, 5),
    ):
        row(
            f"Forest case, {len(scored)} counties, against `permutation_importance`: {model}",
            f"{seconds:.2f} s against {peer_seconds:.1f} s: "
            f"{peer_seconds / seconds:.0f} times faster",
            f"{target} times",
            peer_seconds / seconds >= target,
        )
    row("Their importances against ours", f"correlation {agreement:.3f}", "0.95", agreement > 0.95)


def _squares() -> str:
    """Write 200 square regions."""
    ring = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    return write_polygons("squares", [ring + divmod(i, 10) for i in range(200)])


def scale() -> None:
    rng, measured = np.random.default_rng(0), []
    for rows in (200_000, 1_000_000):
        features = {f"f{j}": rng.normal(size=rows) for j in range(10)}
        target = features["f0"] * features["f1"] + features["f2"] + rng.normal(size=rows)
        xy = {"x": 20 * rng.random(rows), "y": 10 * rng.random(rows)}
        layer = write_points(f"samples{rows}", **xy, **features, target=target)
        measured.append(
            measured_process(
                "regionalimportance",
                INPUT=layer,
                REGIONS=_squares(),
                TARGET="target",
                FEATURES=";".join(features),
                OUTPUT=scratch(f"regions{rows}.gpkg"),
            )
        )
    (small, _), (large, gigabytes) = measured
    row(
        "A million samples, 200 regions, 10 features, cross-fitted",
        f"{large:.0f} s and {gigabytes:.2f} GB; "
        f"{large / small:.1f} times the time of a fifth as many",
        "2 GB, linear",
        gigabytes < 2 and large / small < 6,
    )


def folds() -> None:
    """Beside the quickest fit that needs folds at each size, from arrays to arrays."""
    rng = np.random.default_rng(0)
    for rows, pixels in ((500, 1), (500, 10), (1_000_000, 1), (1_000_000, 50)):
        xy = np.repeat(rng.random((rows // pixels, 2)), pixels, axis=0)
        xy += rng.random((rows, 2)) * 0.05 * (pixels / rows) ** 0.5
        x = rng.normal(size=(rows, 10))
        y = Response("y", x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=rows))
        samples = labelled(Table(tuple(map(Feature, "abcdefghij")), x), y, xy, Space())
        choosing, _ = timed(partial(make_folds, samples, "auto", 5), 2)
        fitting, _ = timed(partial(train_model, samples))
        row(
            f"Choosing folds for {rows:,} {'clustered' if pixels > 1 else 'even'} rows",
            f"{choosing:.2f} s: {choosing / fitting:.1%} of training one boosted model",
            "10%",
            choosing < fitting / 10,
        )


def applicability() -> None:
    """Predict a million of Chile's cells, with and without the test of where a model applies."""
    samples = splot()
    cells = chile(samples.covariates.names)
    values = cells[np.random.default_rng(0).integers(len(cells), size=1_000_000)]
    places = Places(values, values[:, :2])
    model = train_model(samples).model
    checked, _ = timed(partial(model.predict, places))
    unchecked, _ = timed(partial(replace(model, applicability=None).predict, places))
    row(
        "A million cells by a model of sPlot, with the test of where it applies",
        f"{checked:.1f} s: {checked / unchecked:.2f} times the time without it",
        "2 times",
        checked < 2 * unchecked,
    )


def main() -> None:
    applicability()
    folds()
    forest_case()
    scale()
