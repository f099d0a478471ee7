"""The Processing provider."""

from __future__ import annotations

from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .annual_averages import AnnualAverages
from .base import RESOURCES
from .buffer_covariates import BufferCovariates
from .compare_methods import CompareMethods
from .fit_mixtures import FitMixtures
from .health_effects import HealthEffects
from .kriging import Kriging
from .predict_points import PredictPoints
from .predict_raster import PredictRaster
from .regional_importance import RegionalImportance
from .simulate import Simulate
from .train_model import TrainModel

ALGORITHMS = (
    AnnualAverages,
    BufferCovariates,
    FitMixtures,
    Kriging,
    TrainModel,
    PredictPoints,
    PredictRaster,
    RegionalImportance,
    CompareMethods,
    HealthEffects,
    Simulate,
)


class MixatlasProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "mixatlas"

    def name(self) -> str:
        return "Mixatlas"

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icons" / "mixatlas.svg")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks instead."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
        for path in sorted((RESOURCES / "models").glob("*.model3")):
            model = QgsProcessingModelAlgorithm()
            if model.fromFile(str(path)):
                self.addAlgorithm(model)
