"""Contributions beside shap, and what the surface and many features cost."""

from __future__ import annotations

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost

from ..core import load_model
from ..core.data.observations import Places
from ..core.explain.contributions.explainer import Explainer
from ..core.runtime.task import Task
from .cases import FOREST, THREADS, data
from .harness import row, run, scratch, timed, write_points


def contributions() -> None:
    frame = pd.read_csv(data("forested/forested_wa.csv"))
    x, y = frame[FOREST], frame["forested"] == "Yes"
    places = Places(x.to_numpy(float), np.zeros((len(x), 2)))
    for name, booster in (
        ("XGBoost", xgboost.XGBClassifier().fit(x, y).get_booster()),
        ("LightGBM", lightgbm.LGBMClassifier(verbose=-1).fit(x, y).booster_),
    ):
        booster.save_model(path := scratch(f"{name}.json"))
        if name == "XGBoost" and int(shap.__version__.split(".")[1]) < 50:
            row(name, "skipped: `shap` reads XGBoost 3 from its release 0.50")
            continue

        def ours(path: str = path) -> np.ndarray:
            explainer = Explainer(
                load_model(path, read_as=["dense"] * ("XGB" in path)), places.values.copy
            )
            found = explainer.predict(places, Task(threads=THREADS)).columns
            return np.column_stack([found[f"c_{feature}"] for feature in FOREST])

        def theirs(booster: object = booster) -> np.ndarray:
            return shap.TreeExplainer(booster).shap_values(x)

        (seconds, own), (peer_seconds, peer) = timed(ours, 2), timed(theirs, 2)
        row(
            f"Contributions of {name} in the forest case, against `shap`",
            f"{seconds:.2f} s against {peer_seconds:.2f} s; they differ by "
            f"{np.abs(own - peer).max():.0e}",
            "3 times",
            seconds < 3 * peer_seconds,
        )
    common = {
        "INPUT": data("forested/forested_wa.gpkg"),
        "TARGET": "forested",
        "OUTPUT": "memory:",
    }
    for label, more in (
        ("a given model", {"MODEL": path}),
        ("cross-fitting", {"FEATURES": ";".join(FOREST)}),
    ):
        plain, both = (
            timed(partial(run, "regionalimportance", **common, **more, **surface), 2)[0]
            for surface in ({}, {"SURFACE": scratch("surface.tif")})
        )
        result = f"{both:.1f} s: {both / plain:.1f} times the run without it"
        row(f"The forest case with a surface, by {label}", result, "5 times", both < 5 * plain)


def _seconds(rows: int, features: int, *, given: bool, **more: str) -> float:
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("f")
    target = x["f0"] * x["f1"] + x.iloc[:, 2:10].sum(axis=1) / 2 + rng.normal(size=rows)
    xy = dict(zip("xy", rng.random((2, rows)) * 1e5))
    layer = write_points(f"samples{rows}_{features}", **xy, **x, target=target)
    if given:
        more["MODEL"] = scratch("given.txt")
        lightgbm.LGBMRegressor(verbose=-1).fit(x[:10_000], target[:10_000]).booster_.save_model(
            more["MODEL"]
        )
    else:
        more["FEATURES"] = ";".join(x)
    work = partial(run, "regionalimportance", INPUT=layer, TARGET="target", OUTPUT="memory:")
    return timed(partial(work, **more))[0]


def main() -> None:
    contributions()
    small, large = (_seconds(n, 10, given=True, SURFACE=scratch("s.tif")) for n in (10_000, 50_000))
    result = f"{large:.0f} s: {large / small:.1f} times a fifth as many"
    row("Regions and a surface from 50,000 samples", result, "linear", large < 6 * small)
    for given in (True, False):
        few, many = (_seconds(2000, features, given=given) for features in (10, 200))
        row(
            f"200 features at 2,000 samples, by {'a given model' if given else 'cross-fitting'}",
            f"{many:.0f} s: {many / few:.0f} times 10 features",
            "25 times",
            many < 25 * few,
        )
