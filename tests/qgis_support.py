"""Make layers, run algorithms and read their outputs."""

import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from datasets import ROOT
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)

from mixatlas.algorithms import compat
from mixatlas.algorithms.io.layers.cells import plain_cell


class Log(QgsProcessingFeedback):
    def __init__(self, cancel_at=None):
        super().__init__()
        self.lines, self.errors, self.steps = [], [], []
        self.progressChanged.connect(self.steps.append)
        if cancel_at is not None:
            self.progressChanged.connect(lambda done: self.cancel() if done >= cancel_at else None)

    def pushInfo(self, text):
        self.lines.append(text)

    def pushWarning(self, text):
        self.lines.append(text)

    def reportError(self, text, fatalError=False):
        self.errors.append(text)


@dataclass
class Outcome:
    results: dict
    succeeded: bool
    feedback: Log
    context: QgsProcessingContext

    def __getitem__(self, name):
        return self.results[name]

    @property
    def log(self):
        return "\n".join(self.feedback.lines)

    def layer(self, name="OUTPUT"):
        layer = QgsProcessingUtils.mapLayerFromString(self.results[name], self.context, False)
        if layer is None:
            layer = QgsProcessingUtils.mapLayerFromString(self.results[name], self.context)
            layer.loadDefaultStyle()
        layer.keep_alive = self.context
        return layer

    def columns(self, name="OUTPUT"):
        return columns_of(self.layer(name))


def attempt(name, feedback=None, **parameters):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(
        name if ":" in name else f"mixatlas:{name}"
    )
    parameters = {k: str(v) if hasattr(v, "__fspath__") else v for k, v in parameters.items()}
    context, feedback = QgsProcessingContext(), feedback or Log()
    context.setProject(QgsProject.instance())
    return Outcome(*algorithm.run(parameters, context, feedback), feedback, context)


def loaded(path):
    """Return a destination that is to be loaded after the run, as in a dialog."""
    return QgsProcessingOutputLayerDefinition(str(path), QgsProject.instance())


def run(name, **parameters):
    outcome = attempt(name, **parameters)
    if not outcome.succeeded:
        pytest.fail("\n".join(outcome.feedback.errors))
    return outcome


def refusal(name, **parameters):
    """Return the message with which an algorithm refuses its input."""
    outcome = attempt(name, **parameters)
    assert not outcome.succeeded
    (message,) = outcome.feedback.errors
    assert "Traceback" not in message
    return message


def command_line(name, **parameters):
    arguments = [f"{key}={value}" for key, value in parameters.items()]
    command = [ROOT / "scripts" / "qgis_process", "run", name, "--", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def make_layer(shapes, columns, crs="EPSG:32631", kind="Point", name="input"):
    """``shapes`` holds (x, y), WKT or None for each row."""
    layer = QgsVectorLayer(f"{kind}?crs={crs or 'EPSG:4326'}", name, "memory")
    if not crs:
        layer.setCrs(type(layer.crs())())
    cells = [c.tolist() if isinstance(c, np.ndarray) else list(c) for c in columns.values()]
    kinds = [type(next((cell for cell in c if cell is not None), "")) for c in cells]
    layer.dataProvider().addAttributes([compat.make_field(n, k) for n, k in zip(columns, kinds)])
    layer.updateFields()
    features = []
    for row, shape in enumerate(shapes):
        feature = QgsFeature(layer.fields())
        feature.setAttributes([column[row] for column in cells])
        if shape is not None:
            wkt = shape if isinstance(shape, str) else "POINT({!r} {!r})".format(*map(float, shape))
            feature.setGeometry(QgsGeometry.fromWkt(wkt))
        features.append(feature)
    assert layer.dataProvider().addFeatures(features)[0]
    layer.updateExtents()
    return layer


def box(left, bottom, right, top):
    return f"POLYGON(({left} {bottom},{right} {bottom},{right} {top},{left} {top},{left} {bottom}))"


def columns_of(layer):
    """Return arrays by field name: floats with NaN for numeric fields, else objects with None."""
    layer = QgsVectorLayer(str(layer)) if not isinstance(layer, QgsVectorLayer) else layer
    rows = [[plain_cell(cell) for cell in f.attributes()] for f in layer.getFeatures()]
    return {
        field.name(): np.array([row[j] for row in rows], float if field.isNumeric() else object)
        for j, field in enumerate(layer.fields())
    }


def bands_of(path):
    dataset = gdal.Open(str(path))
    bands = [dataset.GetRasterBand(i + 1) for i in range(dataset.RasterCount)]
    arrays = {b.GetDescription(): b.ReadAsArray().astype(float) for b in bands}
    return {name: np.where(a == bands[0].GetNoDataValue(), np.nan, a) for name, a in arrays.items()}


def legend(layer):
    return [rule.label() for rule in layer.renderer().rootRule().descendants()]


def snapshot(folder):
    """Return the bytes of every file in a folder and below it, hidden ones included."""
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def add_layer(path, name, source, **options):
    """Add a layer to a file, which need not exist yet."""
    mode = "update" if path.exists() else None
    gdal.VectorTranslate(str(path), str(source), layerName=name, accessMode=mode, **options)
    return path


def row_counts(path):
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    layers = map(dataset.GetLayer, range(dataset.GetLayerCount()))
    return {la.GetName(): la.GetFeatureCount() for la in layers if la.GetName() != "layer_styles"}
