"""The Processing provider."""

from __future__ import annotations

from importlib.util import find_spec

from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..core.runtime.errors import missing_package
from .framework.base import RESOURCES
from .tools.annual_averages.algorithm import AnnualAverages
from .tools.area_means.algorithm import AreaMeans
from .tools.buffer_covariates.algorithm import BufferCovariates
from .tools.compare_methods.algorithm import CompareMethods
from .tools.explain_points import ExplainPoints
from .tools.exposure_history import ExposureHistory
from .tools.fit_mixtures.algorithm import FitMixtures
from .tools.health_effects.algorithm import HealthEffects
from .tools.health_impact.algorithm import HealthImpact
from .tools.kriging.algorithm import Kriging
from .tools.make_map.algorithm import MakeMap
from .tools.next_samples.algorithm import NextSamples
from .tools.predict_points import PredictPoints
from .tools.predict_raster import PredictRaster
from .tools.print_map import PrintMap
from .tools.regional_importance.algorithm import RegionalImportance
from .tools.simulate.algorithm import Simulate
from .tools.simulate_maps import SimulateMaps
from .tools.train_model.algorithm import TrainModel

ALGORITHMS = (
    MakeMap,
    AnnualAverages,
    BufferCovariates,
    FitMixtures,
    Kriging,
    TrainModel,
    PredictPoints,
    PredictRaster,
    AreaMeans,
    ExposureHistory,
    SimulateMaps,
    NextSamples,
    HealthImpact,
    RegionalImportance,
    ExplainPoints,
    CompareMethods,
    HealthEffects,
    Simulate,
    PrintMap,
)


class MixatlasProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "mixatlas"

    def name(self) -> str:
        return "Mixatlas"

    def warningMessage(self) -> str:
        return "" if find_spec("scipy") else missing_package(ImportError(name="scipy"))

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
