"""The output of ``nextsamples``: points that are labelled with their rank."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsPalLayerSettings,
    QgsPointXY,
    QgsVectorLayerSimpleLabeling,
)

from ....core.data.doubts import reliability
from ....core.decisions.siting import Sites
from ....core.runtime.errors import counted
from ... import compat
from ...framework import Run
from ...io.outputs.layout import Column
from ...io.outputs.sink import RELIABILITY
from ...steps.prediction import log_doubts
from ...styles import palette, rules
from ...styles.fonts import haloed_format
from .inputs import Plan, Spots
from .report import error_label, headline

_MARKER_SIZE = 3.2


def write_sites(run: Run, plan: Plan, sites: Sites) -> None:
    """A candidate keeps its fields. A polygon among them becomes the point that stood for it."""
    chosen = plan.candidates.take(sites.rows)
    count = len(sites.rows)
    columns = [
        Column("rank", "Order in which to sample", int),
        Column("gain", "Share of today's uncertainty that it takes away"),
        Column("error_left", f"{error_label(plan)}, with this sample and those before it"),
    ]
    cells = [np.arange(1, count + 1), sites.gains, sites.errors[1:]]
    shape = {"beside": chosen.source, "wkb_type": compat.WKB_POINT, "crs": chosen.crs}
    with run.outputs.sink("OUTPUT", [*columns, *RELIABILITY], **shape) as sink:
        doubts = plan.goal.doubts(chosen.places)
        sink.extend(_points(run, chosen), [*cells, *reliability(doubts, count)])
        log_doubts(
            run, Counter({why: int(at.sum()) for why, at in doubts.items()}), counted(count, "site")
        )
        title = f"Where to sample {plan.subject} next"
        sink.style = {title: _style(sink.stored_name("rank"))}
        sink.verdicts = {title: headline(plan, sites)}


def _points(run: Run, chosen: Spots) -> list[QgsFeature]:
    points = [QgsFeature() for _ in chosen.xy]
    if chosen.source is not None and chosen.ids is not None:
        ids = chosen.ids.tolist()
        chunks = chosen.source.only(set(ids)).chunks(
            [], run.task.worker(), locate=False, whole=True
        )
        by_id = {feature.id(): feature for chunk in chunks for feature in chunk.features}
        points = [by_id[id_] for id_ in ids]
    for point, (x, y) in zip(points, chosen.xy.tolist()):
        point.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
    return points


def _style(rank: str) -> Callable[[Any], None]:
    def style(layer: Any) -> None:
        site = rules.filled(layer, palette.PROPOSED, "New sample, with its rank", '"reliable" = 1')
        entries = [site, rules.doubtful(layer)]
        for entry in entries:
            entry.symbol().setSize(_MARKER_SIZE)
        rules.render(layer, entries)
        labels = QgsPalLayerSettings()
        labels.fieldName = rank
        labels.dist = _MARKER_SIZE / 2
        labels.setFormat(haloed_format(9, 0.7))
        layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
        layer.setLabelsEnabled(True)

    return style
