"""The HELD_OUT layer: samples with the predictions of a model that never saw them."""

from __future__ import annotations

from functools import partial

import numpy as np

from ....core.data.doubts import RELIABILITY_FIELDS, any_doubt, reliability
from ....core.data.names import unique_name
from ....core.data.table import Feature
from ....core.models.learners.training import LearnerFit
from ....core.models.protocol import Output, Prediction
from ....core.runtime.task import Task, slices
from ... import compat
from ...framework import Run
from ...io.layers.source import CHUNK_ROWS, Rows, Source
from ...io.outputs.sink import RELIABILITY
from ...steps.captions import verdicts
from ...steps.prediction import cells_for, column_for, prediction_writer, styled_outputs
from ...styles.layers import prediction_style

_FOLD = Output("fold", "Fold", "count")


def write_held_out(run: Run, fit: LearnerFit, source: Source, rows: Rows, task: Task) -> None:
    """Write the source's own rows, or points where the samples are pixels or a background."""
    outputs = [*fit.model.outputs(), _FOLD]
    if len(rows) != source.count:
        _write_points(run, fit, outputs, source, rows, task)
        return
    row_of = {id_: row for row, id_ in enumerate(rows.ids) if fit.held_out[row]}
    held = source.only(set(row_of))
    lines = partial(verdicts, fit.model, outputs, noun="rows")
    with prediction_writer(run, "HELD_OUT", lines, outputs, held, "rows") as write:
        for chunk in held.chunks([], task, locate=False, whole=True):
            write(chunk.originals, _prediction(fit, np.array([row_of[id_] for id_ in chunk.ids])))


def _prediction(fit: LearnerFit, rows: np.ndarray) -> Prediction:
    found = fit.unseen.prediction(rows)
    folds = np.where(fit.trained[rows], fit.folds.numbers[rows], np.nan)
    return Prediction({**found.columns, _FOLD.name: folds}, found.doubts)


def _write_points(
    run: Run, fit: LearnerFit, outputs: list[Output], source: Source, rows: Rows, task: Task
) -> None:
    held = np.flatnonzero(fit.held_out)
    run.outputs.check_rows("HELD_OUT", len(held))
    samples = fit.unseen.samples.take(held)
    prediction = _prediction(fit, held)
    taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
    known = [
        _as_output(feature, taken)
        for feature in (*samples.measurements.features, *fit.model.features)
    ]
    values = [samples.measurements.values[:, 0], *fit.model.as_scored(samples.covariates.values).T]
    values += [prediction.columns[output.name] for output in outputs]
    columns = [*map(column_for, [*known, *outputs]), *RELIABILITY]
    with run.outputs.sink("HELD_OUT", columns, wkb_type=compat.WKB_POINT, crs=source.crs) as sink:
        for piece in slices(len(held), CHUNK_ROWS):
            task.at(piece.start / len(held))
            cells = [cells_for(o, column[piece]) for o, column in zip([*known, *outputs], values)]
            doubts = {reason: marked[piece] for reason, marked in prediction.doubts.items()}
            cells += reliability(doubts, piece.stop - piece.start)
            sink.add_columns(cells, rows.xy[held[piece]])
        shown = styled_outputs(outputs)
        sink.style = prediction_style([(o, prediction.columns[o.name]) for o in shown])
        doubtful = float(any_doubt(prediction.doubts, len(held)).mean()) if len(held) else 0.0
        sink.verdicts = verdicts(fit.model, outputs, doubtful, "rows")


def _as_output(feature: Feature, taken: list[str]) -> Output:
    taken.append(unique_name(feature.name, taken))
    return Output(
        taken[-1], feature.name, "class" if feature.levels else "bound", feature.levels or ()
    )
