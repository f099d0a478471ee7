"""Predict a grid block by block: read and write on this thread, and compute on others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....core.data.grid import Grid
from ....core.data.observations import Places
from ....core.models.protocol import Model, Output
from ....core.runtime.task import Task
from ...io.rasters.covariates import FeatureRasters
from ...io.rasters.geotiff import as_cells
from ...io.rasters.shapes import Mask

_FEW_COLUMNS = 12
_MANY_COLUMNS = 64


@dataclass(frozen=True)
class PredictedBlock:
    """``doubts`` gives each predicted cell's first reason as a position in ``reasons``, from 1."""

    block: Grid
    bands: list[np.ndarray]
    doubts: np.ndarray
    reasons: list[str]
    unchecked: str | None


def band_outputs(model: Model) -> list[Output]:
    """Return the predictions, the standard errors, and then what else was asked for."""
    outputs = [o for o in model.outputs() if o.applies and o.role != "bound"]
    return sorted(
        outputs,
        key=lambda output: {"error": 1, "quantile": 2, "chance": 2, "distance": 3}.get(
            output.role, 0
        ),
    )


def block_side(model: Model) -> int:
    """Return how many cells a block has across, so that a few blocks fit in memory."""
    columns = len(band_outputs(model)) + len(model.features)
    return 512 if columns <= _FEW_COLUMNS else 256 if columns <= _MANY_COLUMNS else 128


def predict_blocks(
    model: Model,
    outputs: Sequence[Output],
    grid: Grid,
    reader: FeatureRasters,
    locate: Callable[[np.ndarray], np.ndarray],
    mask: Mask | None,
    task: Task,
) -> Iterator[PredictedBlock]:
    side = block_side(model)
    count, worker = grid.block_count(side), task.worker()
    inner = Task(None, task.cancelled, task.threads) if count == 1 else worker
    needed = [column for column, feature in enumerate(model.features) if not feature.optional]

    def read(block: Grid) -> tuple[Grid, np.ndarray | slice, np.ndarray, np.ndarray]:
        cells = np.flatnonzero(mask.covers(block)) if mask else slice(None)
        xy = block.centres()[cells]
        values = reader.values(xy, worker)
        if needed and (empty := np.isnan(values[:, needed]).all(axis=1)).any():
            # Trees would predict through missing features even out at sea.
            cells = np.arange(block.rows * block.columns)[cells][~empty]
            values, xy = values[~empty], xy[~empty]
        return block, cells, values, locate(xy)

    def predict(inputs: tuple[Grid, np.ndarray | slice, np.ndarray, np.ndarray]) -> PredictedBlock:
        block, cells, values, xy = inputs
        prediction = model.predict(Places(values, xy, dense=True), inner)
        bands = []
        for output in outputs:
            band = np.full(block.rows * block.columns, np.nan)
            band[cells] = prediction.columns[output.name]
            bands.append(as_cells(band))
        first = np.zeros(len(xy), dtype=np.int32)
        for code, rows in reversed(list(enumerate(prediction.doubts.values(), 1))):
            first[rows] = code
        doubts = np.zeros(block.rows * block.columns, dtype=np.int32)
        doubts[cells] = first * np.isfinite(prediction.columns[outputs[0].name])
        return PredictedBlock(block, bands, doubts, list(prediction.doubts), prediction.unchecked)

    return task.stream(predict, map(read, grid.blocks(side)), count)
