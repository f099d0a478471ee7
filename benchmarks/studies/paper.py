"""The simulated study of the paper, over many runs."""

from __future__ import annotations

from functools import partial

import numpy as np

from .common import Tables, on_all_cores, table
from .simulated_study import SETTINGS, STRENGTHS, Run, one_run

RUNS = 100
Study = dict[str, list[Run]]
_NAMES = [", ".join(setting) for setting in SETTINGS]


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
    return table(("Scenario", "Effect", "Ours", "Naive", "Ratio of widths"), rows)


def tables() -> Tables:
    study = {s: on_all_cores(partial(one_run, s), range(RUNS)) for s in ("most", "few")}
    yield "findings", findings_table(study)
    yield "coverage", coverage_table(study)
    for scenario, runs in study.items():
        yield scenario, methods_table(runs)
