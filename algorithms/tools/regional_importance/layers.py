"""The three layers of regional importance, and their styles."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ....core.explain.result import Importance
from ....core.models.protocol import Output
from ... import compat
from ...io.layers.regions import RegionMap
from ...io.outputs.layout import Column
from ...io.outputs.outputs import Outputs
from ...io.outputs.sink import RELIABILITY
from ...steps.prediction import column_for
from ...styles import palette, rules
from ...styles.classes import Classes, round_breaks
from ...styles.layers import MOST_CLASSES, MOST_PAIRS
from .rival import gain_label, style_gains

_REGION = Column("region", "Region", str)
_SAMPLES = Column("n", "Samples scored", int)


def write_regions(outputs: Outputs, name: str, result: Importance, region_map: RegionMap) -> None:
    """Write a row per region, with the style that goes with the output."""
    if not outputs.wanted(name):
        return
    columns = [
        _REGION,
        _SAMPLES,
        Column("score", f"Score ({result.metric.label})"),
        Column("error", "Error (larger is worse)"),
        Column("dominant", "Dominant feature", str),
        Column("dom_imp", f"Its importance ({result.metric.change})"),
        Column("runner_up", "Second feature", str),
        Column("clear", "Lead is beyond sampling error", int),
        Column("diagnosis", "Diagnosis", str),
        *RELIABILITY,
        Column("direction", "What more of the dominant feature does to the prediction", str),
        Column("stands_out", "Matters more here than elsewhere", str),
        Column("out_imp", "Its importance here"),
        Column("elsewhere", "Its mean importance in the other regions"),
    ]
    rows = [list(region.row().values()) for region in result.regions]
    if result.gain:
        columns += map(column_for, Output("gain", gain_label(result), "amount").with_interval())
        rows = [[*row, *(r.gain or [None] * 3)] for row, r in zip(rows, result.regions)]
    with outputs.sink(name, columns, wkb_type=compat.WKB_MULTIPOLYGON, crs=region_map.crs) as sink:
        sink.add(rows, region_map.geometries)
        styles = {"DIAGNOSIS": _style_diagnosis, "STANDS_OUT": _style_contrasts}
        own = partial(styles.get(name, style_dominant), result)
        sink.style = own
        if result.gain:
            sink.style = {outputs.title(name): own, "Where the rival helps": style_gains}


def write_importances(
    outputs: Outputs, name: str, result: Importance, region_map: RegionMap, shown: str
) -> None:
    """Write a row per region and feature, with a style for each, and ``shown`` first."""
    if not outputs.wanted(name):
        return
    columns = [
        _REGION,
        Column("feature", "Feature", str),
        Column("importance", f"Importance ({result.metric.change})"),
        Column("imp_sd", "SD over the shuffles"),
        Column("imp_lo", "95% interval, lower end"),
        Column("imp_hi", "95% interval, upper end"),
        Column("rank", "Rank in the region", int),
        _SAMPLES,
        *RELIABILITY,
        Column("in_group", "The group in which the feature is judged", str),
        Column("direction", "What more of it does to the prediction", str),
    ]
    group_of = result.group_of
    with outputs.sink(name, columns, wkb_type=compat.WKB_MULTIPOLYGON, crs=region_map.crs) as sink:
        for region, geometry in zip(result.regions, region_map.geometries):
            rows = [
                (region.name, f.name, f.importance, f.sd, f.low, f.high, f.rank, region.n)
                + (f.reason is None, f.reason, group_of.get(f.name), f.direction)
                for f in region.features
            ]
            sink.add(rows, [geometry] * len(rows))
        sink.style = {
            f"{feature}: {result.metric.change}": partial(_style_importance, result, feature)
            for feature in (shown, *result.ranking)
        }


def style_dominant(result: Importance, layer: Any) -> None:
    leads = {(r.dominant.name, r.clear) for r in result.regions if r.dominant}
    entries = []
    names = [name for name in result.colour_order if any(name == lead for lead, _ in leads)]
    colours = palette.category_colours(result.colour_order)
    for feature, colour in ((name, colours[name]) for name in names[:MOST_PAIRS]):
        leader = rules.equals("dominant", feature)
        if (feature, True) in leads:
            entries.append(rules.filled(layer, colour, feature, f'{leader} AND "clear" = 1'))
        if (feature, False) in leads:
            label = f"{feature} (not clearly first)"
            entries.append(
                rules.filled(layer, palette.paler(colour), label, f'{leader} AND "clear" = 0')
            )
    entries += _others(layer, "dominant", names[MOST_PAIRS:])
    if any(r.dominant is None and r.reason is None for r in result.regions):
        none = '"dominant" IS NULL AND "reliable" = 1'
        entries.append(rules.filled(layer, palette.NEUTRAL, "No feature matters", none))
    _render_regions(result, layer, entries, '"dominant" IS NULL AND "reliable" = 0')


def _others(layer: Any, field: str, names: list[str]) -> list[Any]:
    condition = " OR ".join(rules.equals(field, name) for name in names)
    return [rules.filled(layer, palette.OTHER, "Another feature", condition)] if names else []


def _style_contrasts(result: Importance, layer: Any) -> None:
    found = {region.stands_out.name for region in result.regions if region.stands_out}
    names = [name for name in result.colour_order if name in found]
    entries = [
        rules.filled(
            layer, colour, f"More than elsewhere: {feature}", rules.equals("stands_out", feature)
        )
        for feature, colour in palette.category_colours(result.colour_order).items()
        if feature in names[:MOST_CLASSES]
    ] + _others(layer, "stands_out", names[MOST_CLASSES:])
    usual = '"stands_out" IS NULL AND "reliable" = 1'
    entries.append(rules.filled(layer, palette.NEUTRAL, "Nothing stands out", usual))
    _render_regions(result, layer, entries, rules.UNRELIABLE)


def _style_diagnosis(result: Importance, layer: Any) -> None:
    entries = [
        rules.filled(layer, colour, f"{name}: {meaning}", rules.equals("diagnosis", name))
        for name, (colour, meaning) in palette.DIAGNOSIS.items()
    ]
    if result.metric.name == "shift":
        none = '"diagnosis" IS NULL AND "reliable" = 1'
        entries.append(rules.filled(layer, palette.NEUTRAL, "No diagnosis without a target", none))
    _render_regions(result, layer, entries, '"diagnosis" IS NULL AND "reliable" = 0')


def _style_importance(result: Importance, feature: str, layer: Any) -> None:
    """All features share one scale. A region's rows lie on top of each other."""
    top = float(np.fmax.reduce(result.matrix, axis=None, initial=0))
    breaks = round_breaks(top * np.linspace(0, 1) ** 2)
    classes = rules.graded(layer, "importance", Classes.along(palette.SEQUENTIAL, breaks))
    own = rules.equals("feature", feature)
    entries = [rules.heading(f"{feature}: {result.metric.change}", own, classes)]
    _render_regions(
        result, layer, entries, f'{own} AND "importance" IS NULL', f"{own} AND {rules.UNRELIABLE}"
    )


def _render_regions(
    result: Importance, layer: Any, entries: list[Any], blank: str, hatched: str = rules.UNRELIABLE
) -> None:
    outline = rules.filled(layer, "#ffffff", "No result", blank)
    causes = [cause.value for cause in result.causes]
    hatch = rules.doubtful(layer, hatched, causes[0] if len(causes) == 1 else "see reason")
    rules.render(layer, [*entries, outline, hatch])
