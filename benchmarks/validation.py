"""Run the studies behind docs/validation.md, and write it. Start it with scripts/validate."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from string import Template

import numpy as np
import pandas as pd

from ..core import compare_methods
from ..core.models.mixtures.comparison import Comparison
from .cases import EPA_CASE, GEMAS, ROOT, THREADS, data
from .simulated_study import REPLICATES, SETTINGS, STRENGTHS, Run, one_run

Study = dict[str, list[Run]]
_NAMES = [", ".join(setting) for setting in SETTINGS]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def stacked(runs: list[Run], name: str) -> np.ndarray:
    return np.array([getattr(run, name) for run in runs], dtype=float)


def methods_table(runs: list[Run]) -> str:
    means = (
        stacked(runs, n).mean(axis=0)
        for n in ("score_r2", "pollutant_r2", "correlation", "zeros", "found")
    )
    rows = [
        (
            name,
            " ".join(f"{r2:.2f}" for r2 in scores),
            f"{r2:.3f}",
            f"{correlation:.2f}",
            f"{zeros:.0%}",
            f"{y1:.0%}",
            f"{y2:.0%}",
        )
        for name, scores, r2, correlation, zeros, (y1, y2) in zip(_NAMES, *means)
    ]
    return table(
        (
            "Method, rule",
            "Score R²",
            "Pollutant R²",
            "Correlation",
            "Zeros",
            "Found, y1",
            "Found, y2",
        ),
        rows,
    )


def findings_table(study: Study) -> str:
    """Judge each finding by a mean difference over the runs, and its standard error."""

    def gap(scenario: str, name: str, first: str, second: str) -> tuple[float, float]:
        values = stacked(study[scenario], name)
        values = (
            values[:, :, -1]
            if name == "score_r2"
            else values.mean(axis=2)
            if values.ndim == 3
            else values
        )
        differences = values[:, _NAMES.index(first)] - values[:, _NAMES.index(second)]
        return float(differences.mean()), float(differences.std(ddof=1) / np.sqrt(len(values)))

    rows = []
    for finding, scenario, name, measure in (
        (
            "The methods tie when most pollutants are predictable",
            "most",
            "score_r2",
            "weakest score's R²",
        ),
        ("Predictive PCA is ahead when few are", "few", "score_r2", "weakest score's R²"),
        ("Predictive PCA finds the harmful mixtures more often", "few", "found", "share found"),
    ):
        for rule in ("none", "pollutants", "scores", "balanced"):
            mean, error = gap(scenario, name, f"predictive, {rule}", f"traditional, {rule}")
            holds = abs(mean) < 0.02 if scenario == "most" else mean > 2 * error
            rows.append(
                (
                    finding if rule == "none" else "",
                    f"{measure}, `{rule}`",
                    f"{mean:+.3f} ± {error:.3f}",
                    "yes" if holds else "no",
                )
            )
    for scenario in study:
        mean, error = gap(scenario, "correlation", "predictive, scores", "predictive, pollutants")
        finding = (
            "The `scores` rule gives correlated scores" if scenario == next(iter(study)) else ""
        )
        rows.append(
            (
                finding,
                f"correlation over that of `pollutants`, {scenario}",
                f"{mean:+.3f} ± {error:.3f}",
                "yes" if mean > 2 * error else "no",
            )
        )
    return table(("Finding", "Measure", "Difference", "Holds"), rows)


def coverage_table(study: Study) -> str:
    rows = []
    for scenario, runs in study.items():
        covered, widths = (stacked(runs, name).mean(axis=(0, 3)) for name in ("covered", "widths"))
        for strength, (bootstrap, naive), (wide, narrow) in zip(STRENGTHS, covered, widths):
            effect = "as simulated" if strength == 1 else f"{strength} times that"
            rows.append(
                (scenario, effect, f"{bootstrap:.1%}", f"{naive:.1%}", f"{wide / narrow:.2f}")
            )
    return table(("Scenario", "Effect", "Bootstrap", "Naive", "Ratio of widths"), rows)


def real_data() -> dict[str, Comparison]:
    def compare(
        path: str, pollutants: str, covariates: str, xy: tuple[str, str], **options: object
    ) -> Comparison:
        frame = pd.read_csv(data(path))
        return compare_methods(
            frame,
            pollutants.split(";"),
            xy=xy,
            covariates=covariates.split(";"),
            threads=THREADS,
            **options,
        )

    return {
        "EPA": compare(
            "epa_speciation/monitors.csv",
            EPA_CASE["FIELDS"],
            EPA_CASE["COVARIATES"],
            ("x_5070", "y_5070"),
            crs="EPSG:5070",
        ),
        "GEMAS": compare(
            "gemas/gemas.csv",
            GEMAS,
            "MeanTemp;AnnPrec",
            ("longitude", "latitude"),
            crs="EPSG:4326",
            transform="clr",
        ),
        "Jura": compare(
            "jura/jura_pred.csv",
            "Cd;Co;Cr;Cu;Ni;Pb;Zn",
            "Landuse;Rock",
            ("long", "lat"),
            crs="EPSG:4326",
        ),
        "Meuse": compare(
            "meuse/meuse.csv",
            "cadmium;copper;lead;zinc",
            "dist;soil;ffreq",
            ("x", "y"),
            crs="EPSG:28992",
            categorical=["soil", "ffreq"],
            components=2,
        ),
    }


def comparison_table(result: Comparison) -> str:
    rows = [
        (
            c.name + " (recommended)" * (c is result.recommended),
            " ".join(f"{s.r2:.2f}" for s in c.scores),
        )
        + (
            f"{c.r2:.3f}",
            "yes" if any(c is t for t in result.tied) else "no",
            f"{c.correlations.mean():.2f}",
            f"{c.zero_share:.0%}",
        )
        for c in result.contenders
    ]
    rows.append(("each pollutant alone", "", f"{result.alone_r2:.3f}", "", "", ""))
    return table(
        ("Method, rule", "Score R²", "Pollutant R²", "Tied with the best", "Correlation", "Zeros"),
        rows,
    )


def default_table(results: dict[str, Comparison]) -> str:
    rows = []
    for name, result in results.items():
        default, plain = result.contenders[0], result.contenders[3]
        shortfall = max(c.r2 for c in result.contenders) - default.r2
        weakest = (min(score.r2 for score in c.scores) for c in (default, plain))
        tied = "yes" if any(default is t for t in result.tied) else "no"
        rows.append(
            (
                name,
                f"{shortfall:.3f}",
                tied,
                "{:.2f} against {:.2f}".format(*weakest),
                f"{default.zero_share:.0%}",
            )
        )
    header = (
        "Data",
        "Pollutant R² below the best",
        "Within noise",
        "Weakest score's R², against no penalty",
        "Zeros",
    )
    return table(header, rows)


def main(runs: int) -> None:
    with ProcessPoolExecutor() as pool:
        study = {s: list(pool.map(partial(one_run, s), range(runs))) for s in ("most", "few")}
    results = real_data()
    text = Template(
        (ROOT / "benchmarks" / "validation.md.in").read_text(encoding="utf-8")
    ).substitute(
        runs=runs,
        replicates=REPLICATES,
        findings=findings_table(study),
        coverage=coverage_table(study),
        default=default_table(results),
        **{scenario: methods_table(found) for scenario, found in study.items()},
        **{name: comparison_table(result) for name, result in results.items()},
    )
    (ROOT / "docs" / "validation.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
