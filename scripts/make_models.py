"""Write the example models in resources/models. Run it on the oldest QGIS that is supported."""

from __future__ import annotations

from typing import Any

from qgis.analysis import QgsNativeAlgorithms
from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameters,
    QgsProcessingParameterString,
)
from qgis.core import QgsProcessingModelChildParameterSource as Feed
from qgis.PyQt.QtCore import QPointF

from mixatlas.algorithms.framework.base import RESOURCES
from mixatlas.algorithms.provider import MixatlasProvider

# Outputs that a later step reads, and that therefore cannot be skipped.
PASSED_ON = {("trainmodel", "MODEL")}


class Builder:
    """Lays inputs out on the left, algorithms in the middle and outputs on the right."""

    def __init__(self, name: str, description: str) -> None:
        self.model = QgsProcessingModelAlgorithm(name, "Example models")
        self.model.setHelpContent({"ALG_DESC": description, "SHORT_DESCRIPTION": description})
        self._order: list[str] = []

    def input(self, definition: Any) -> Any:
        component = QgsProcessingModelParameter(definition.name())
        component.setPosition(QPointF(130, 50 + 65 * len(self._order)))
        self.model.addModelParameter(definition, component)
        self._order.append(definition.name())
        self.model.setParameterOrder(self._order)
        self.model.setHelpContent(
            {**self.model.helpContent(), definition.name(): definition.help()}
        )
        return Feed.fromModelParameter(definition.name())

    def like(self, algorithm: str, parameter: str, **changes: Any) -> Any:
        """Add an input that copies an algorithm's parameter."""
        found = QgsApplication.processingRegistry().algorithmById(f"mixatlas:{algorithm}")
        entries = {**found.parameterDefinition(parameter).toVariantMap(), **changes}
        entries["flags"] &= ~2  # Not under Advanced.
        if entries["parameter_type"] == "enum":
            # As the modeler makes them: a choice that is passed on as an index.
            entries.update(uses_static_strings=False, default=0, defaultGui=None)
        return self.input(QgsProcessingParameters.parameterFromVariantMap(entries))

    def step(self, algorithm: str, outputs: dict[str, str], **feeds: Any) -> None:
        """``outputs`` maps the algorithm's outputs to their names in the model."""
        top = 120 + 260 * len(self.model.childAlgorithms())
        provider, _, algorithm = algorithm.rpartition(":")
        child = QgsProcessingModelChildAlgorithm(f"{provider or 'mixatlas'}:{algorithm}")
        child.setChildId(algorithm)
        child.setDescription(child.algorithm().displayName())
        child.setPosition(QPointF(480, top))
        for name, feed in feeds.items():
            child.addParameterSources(name, [feed])
        results = {}
        for position, (name, label) in enumerate(outputs.items()):
            results[label] = output = QgsProcessingModelOutput(label, label)
            output.setChildId(algorithm)
            output.setChildOutputName(name)
            output.setMandatory((algorithm, name) in PASSED_ON)
            output.setPosition(QPointF(820, top + 60 * position))
        child.setModelOutputs(results)
        self.model.addChildAlgorithm(child)

    def save(self, stem: str) -> None:
        self.model.updateDestinationParameters()
        self.model.toFile(str(RESOURCES / "models" / f"{stem}.model3"))


def daily_to_addresses() -> None:
    b = Builder(
        "Daily data to addresses",
        "Averages daily measurements, fits mixtures to the annual means, "
        "and predicts them at addresses.",
    )
    names = (
        "INPUT",
        "SITE_FIELDS",
        "DATE_FIELD",
        "VALUE_FIELDS",
        "POLLUTANT_FIELD",
        "YEAR",
        "SITES",
    )
    b.step(
        "annualaverages",
        {},
        **{name: b.like("annualaverages", name) for name in names},
    )
    pollutants = QgsProcessingParameterString("FIELDS", "Pollutants, separated by semicolons")
    pollutants.setHelp("The annual means to find mixtures of.")
    fields, addresses = (
        b.input(pollutants),
        b.like("predictpoints", "INPUT", name="ADDRESSES", description="Addresses"),
    )
    b.step(
        "fitmixtures",
        {"REPORT": "Report"},
        INPUT=Feed.fromChildOutput("annualaverages", "OUTPUT"),
        FIELDS=fields,
        COVARIATES=b.like(
            "fitmixtures",
            "COVARIATES",
            parent_layer="ADDRESSES",
            help="Fields that the sites have too.",
        ),
        COMPONENTS=b.like("fitmixtures", "COMPONENTS"),
        METHOD=b.like("fitmixtures", "METHOD"),
    )
    b.step(
        "predictpoints",
        {"OUTPUT": "Predictions"},
        MODEL=Feed.fromChildOutput("fitmixtures", "MODEL"),
        INPUT=addresses,
    )
    b.save("daily_to_addresses")


def daily_to_histories() -> None:
    b = Builder(
        "Daily data to histories",
        "Averages daily measurements by year, kriges one pollutant over all the years, and gives "
        "each subject's mean over their addresses.",
    )
    files = QgsProcessingParameterMultipleLayers(
        "INPUT", "Daily files", QgsProcessing.SourceType.TypeVector
    )
    files.setHelp("One or several, such as one for each year, with the same fields.")
    b.step("native:mergevectorlayers", {}, LAYERS=b.input(files))
    names = {
        "SITE_FIELDS": ("Site fields, separated by semicolons", "Those that name a site."),
        "DATE_FIELD": ("Date field", "Dates or text, with or without the time of day."),
        "VALUE_FIELDS": ("Field of values", "The one pollutant's measurements."),
    }
    feeds = {}
    for name, (label, help_) in names.items():
        definition = QgsProcessingParameterString(name, label)
        definition.setHelp(help_)
        feeds[name] = b.input(definition)
    b.step(
        "annualaverages",
        {},
        INPUT=Feed.fromChildOutput("mergevectorlayers", "OUTPUT"),
        SITES=b.like("annualaverages", "SITES"),
        POOL_FIELDS=Feed.fromStaticValue("layer;path"),
        **feeds,
    )
    addresses = b.like("exposurehistory", "INPUT", name="ADDRESSES")
    fields = {
        name: b.like("exposurehistory", name, parent_layer="ADDRESSES")
        for name in ("SUBJECT_FIELD", "START_FIELD", "END_FIELD")
    }
    help_ = "Fields that the sites have too."
    b.step(
        "kriging",
        {"REPORT": "Report"},
        INPUT=Feed.fromChildOutput("annualaverages", "OUTPUT"),
        FIELD=feeds["VALUE_FIELDS"],
        TIME_FIELD=Feed.fromStaticValue("year"),
        COVARIATES=b.like("kriging", "COVARIATES", parent_layer="ADDRESSES", help=help_),
    )
    b.step(
        "exposurehistory",
        {"OUTPUT": "Exposures"},
        MODEL=Feed.fromChildOutput("kriging", "MODEL"),
        INPUT=addresses,
        **fields,
        **{name: b.like("exposurehistory", name) for name in ("FROM", "TO")},
    )
    b.save("daily_to_histories")


def monitors_to_raster() -> None:
    b = Builder(
        "Monitors to a raster", "Kriges one variable to a raster, with its unreliable areas."
    )
    names = ("INPUT", "FIELD", "TRANSFORM", "COVARIATE_RASTERS", "CATEGORICAL_RASTERS")
    feeds = {name: b.like("kriging", name) for name in names}
    b.step("kriging", {"REPORT": "Report"}, **feeds)
    b.step(
        "predictraster",
        {"OUTPUT": "Raster", "UNRELIABLE": "Unreliable"},
        MODEL=Feed.fromChildOutput("kriging", "MODEL"),
        COVARIATE_RASTERS=feeds["COVARIATE_RASTERS"],
        PIXEL_SIZE=b.like("predictraster", "PIXEL_SIZE"),
    )
    b.save("monitors_to_raster")


def samples_to_decisions() -> None:
    b = Builder(
        "Samples to the area over a limit",
        "Kriges one variable, estimates how much of each area is over a threshold, and ranks the "
        "sites where more samples would settle that best.",
    )
    names = ("INPUT", "FIELD", "COVARIATE_RASTERS", "CATEGORICAL_RASTERS")
    feeds = {name: b.like("kriging", name) for name in names}
    b.step("kriging", {"REPORT": "Validation"}, **feeds)
    areas = b.like("areameans", "INPUT", name="AREAS")
    applied = {
        "MODEL": Feed.fromChildOutput("kriging", "MODEL"),
        "COVARIATE_RASTERS": feeds["COVARIATE_RASTERS"],
        "THRESHOLD": b.like("nextsamples", "THRESHOLD", flags=0, help="A limit in the law, say."),
    }
    b.step("areameans", {"OUTPUT": "Areas"}, INPUT=areas, **applied)
    count = b.like("nextsamples", "COUNT")
    outputs = {"OUTPUT": "Sites", "REPORT": "Gains"}
    b.step("nextsamples", outputs, AREA=areas, COUNT=count, **applied)
    b.save("samples_to_decisions")


def monitors_to_impact() -> None:
    b = Builder(
        "Monitors to a health impact",
        "Kriges one pollutant, and estimates the cases that it causes where people live.",
    )
    names = ("INPUT", "FIELD", "COVARIATES", "INSTRUMENT_FIELD", "REFERENCE")
    feeds = {name: b.like("kriging", name) for name in names}
    places = b.like("healthimpact", "INPUT", name="PLACES")
    b.step("kriging", {"REPORT": "Validation"}, **feeds, TARGETS=places)
    people = {
        name: b.like("healthimpact", name, parent_layer="PLACES")
        for name in ("WEIGHT_FIELD", "GROUP_FIELDS", "RATE_FIELD")
    }
    others = (
        "RATE",
        "RATE_PER",
        "RISK",
        "RISK_LO",
        "RISK_HI",
        "INCREMENT",
        "COUNTERFACTUAL",
        "AREAS",
    )
    b.step(
        "healthimpact",
        {"OUTPUT": "Cases", "GROUPS": "Groups", "REPORT": "Report"},
        MODEL=Feed.fromChildOutput("kriging", "MODEL"),
        INPUT=places,
        **people,
        **{name: b.like("healthimpact", name) for name in others},
    )
    b.save("monitors_to_impact")


def samples_to_importance() -> None:
    b = Builder(
        "Samples to an importance map",
        "Trains a model, and maps what it relies on in each region.",
    )
    feeds = {
        name: b.like("trainmodel", name) for name in ("INPUT", "TARGET", "FEATURES", "LEARNER")
    }
    b.step("trainmodel", {"MODEL": "Model"}, **feeds)
    b.step(
        "regionalimportance",
        {"OUTPUT": "Dominant", "IMPORTANCE": "Importance", "REPORT": "Report"},
        INPUT=feeds["INPUT"],
        MODEL=Feed.fromChildOutput("trainmodel", "MODEL"),
        TARGET=feeds["TARGET"],
        REGIONS=b.like("regionalimportance", "REGIONS", flags=0),
        REGION_FIELD=b.like("regionalimportance", "REGION_FIELD"),
        MIN_SAMPLES=b.like("regionalimportance", "MIN_SAMPLES"),
    )
    b.save("samples_to_importance")


def samples_to_susceptibility() -> None:
    b = Builder(
        "Samples and rasters to an explained map",
        "Trains on all samples, maps the prediction, and shows what drives it where and which way.",
    )
    feeds = {
        "INPUT": b.like("trainmodel", "INPUT"),
        "TARGET": b.like("trainmodel", "TARGET", flags=0),
    }
    feeds["COVARIATE_RASTERS"] = b.like("trainmodel", "COVARIATE_RASTERS", flags=0)
    for name in ("CATEGORICAL_RASTERS", "NUMERIC_RASTERS", "POSITIVE_CLASS"):
        feeds[name] = b.like("trainmodel", name)
    outputs = {"MODEL": "Model", "REPORT": "Validation"}
    b.step("trainmodel", outputs, **feeds)
    applied = {
        "MODEL": Feed.fromChildOutput("trainmodel", "MODEL"),
        "COVARIATE_RASTERS": feeds["COVARIATE_RASTERS"],
    }
    b.step("predictraster", {"OUTPUT": "Susceptibility", "UNRELIABLE": "Unreliable"}, **applied)
    b.step("explainpoints", {"OUTPUT": "Contributions"}, INPUT=feeds["INPUT"], **applied)
    b.step(
        "regionalimportance",
        {"OUTPUT": "Dominant", "SURFACE_MAP": "Surface", "REPORT": "Explanation"},
        **feeds,
    )
    b.save("samples_to_susceptibility")


if __name__ == "__main__":
    application, provider = QgsApplication([], False), MixatlasProvider()
    application.initQgis()
    application.processingRegistry().addProvider(provider)
    application.processingRegistry().addProvider(QgsNativeAlgorithms(application))
    daily_to_addresses()
    daily_to_histories()
    monitors_to_raster()
    monitors_to_impact()
    samples_to_decisions()
    samples_to_importance()
    samples_to_susceptibility()
