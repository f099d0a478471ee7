"""The layers of ``simulate``."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsGeometry, QgsRectangle

from ....core.health.simulation import REGIONS_ACROSS, SIDE, Population
from ....core.models.protocol import Output
from ....core.runtime.task import Task, slices
from ... import compat
from ...framework import Run
from ...io.layers.crs import crs_named
from ...io.outputs.layout import Column
from ...styles import rules
from ...styles.layers import value_style

_CRS = "EPSG:5070"
_CORNER = np.array([-500_000, 1_400_000])
_REGIONS = np.array(
    [f"{'ABCD'[i % REGIONS_ACROSS]}{i // REGIONS_ACROSS + 1}" for i in range(REGIONS_ACROSS**2)]
)
_ENDPOINTS = ("y1", "y2", "y1_high", "event", "visits")
_KINDS = {"f": float, "i": int, "U": str}


def write_places(
    run: Run, name: str, places: Population, more: dict[str, np.ndarray], task: Task
) -> None:
    if not run.outputs.wanted(name):
        return
    exposure = "True exposure" if more else "Pollutant"
    own = {key: values for key, values in more.items() if key != "id"}
    groups: dict[str, dict[str, np.ndarray]] = {
        "Number": {"id": more.get("id", np.arange(1, len(places.xy) + 1))},
        "Region": {"region": _REGIONS[places.regions]},
        "Endpoint": {key: own.pop(key) for key in _ENDPOINTS if key in own},
        "Follow-up": {key: own.pop(key) for key in ("years", "start", "end") if key in own},
        "Confounder": own,
        "Covariate": {f"z{j}": column for j, column in enumerate(places.covariates.T, 1)},
        exposure: {f"p{j}": column for j, column in enumerate(places.pollutants.T, 1)},
    }
    fields = [
        (Column(key, label, _KINDS[v.dtype.kind]), v)
        for label, g in groups.items()
        for key, v in g.items()
    ]
    columns = [column for column, _ in fields]
    with run.outputs.sink(name, columns, wkb_type=compat.WKB_POINT, crs=crs_named(_CRS)) as sink:
        for rows in slices(len(places.xy), 10_000):
            task.at(rows.start / len(places.xy))
            cells = [values[rows].tolist() for _, values in fields]
            sink.add_columns(cells, places.xy[rows] + _CORNER)
        sink.style = value_style(Output("p1", f"{exposure} p1", "value"), groups[exposure]["p1"])


def write_squares(run: Run, name: str) -> None:
    if not run.outputs.wanted(name):
        return
    side = SIDE / REGIONS_ACROSS
    corners = [
        _CORNER + np.array(divmod(i, REGIONS_ACROSS)[::-1]) * side for i in range(len(_REGIONS))
    ]
    squares = [
        QgsGeometry.fromRect(QgsRectangle(*corner.tolist(), *(corner + side).tolist()))
        for corner in corners
    ]
    columns = [Column("region", "Region", str)]
    with run.outputs.sink(
        name, columns, wkb_type=compat.WKB_MULTIPOLYGON, crs=crs_named(_CRS)
    ) as sink:
        sink.add(
            [(region,) for region in _REGIONS.tolist()],
            [QgsGeometry.collectGeometry([s]) for s in squares],
        )
        sink.style = lambda layer: rules.render(
            layer, [rules.filled(layer, "0,0,0,0", "Region", "")]
        )
