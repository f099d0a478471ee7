"""Declare parameters and outputs, each with its help."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import QCoreApplication

from .. import compat


def tr(text: str) -> str:
    return QCoreApplication.translate("Mixatlas", text)


class Declare:
    """Adds parameters to an algorithm. Each method takes a name, a label and a help text."""

    def __init__(self, algorithm: Any, *, advanced: bool = False) -> None:
        self._algorithm, self._advanced = algorithm, advanced

    @property
    def advanced(self) -> Declare:
        """The same methods, for parameters that go under Advanced."""
        return Declare(self._algorithm, advanced=True)

    def parameter(self, kind: Any, name: str, label: str, help_: str, **options: Any) -> None:
        self._add(kind(name, tr(label), **options), help_)

    def _add(self, definition: Any, help_: str) -> None:
        definition.setHelp(tr(help_))
        if self._advanced:
            definition.setFlags(definition.flags() | compat.ADVANCED)
        self._algorithm.addParameter(definition)

    def borrow(self, *names: str) -> None:
        """Add parameters as the algorithm's ``LENDERS`` have them. They need not stay advanced."""
        for name in names:
            definition = self._algorithm.definition_of(name).clone()
            if definition.flags() & compat.ADVANCED:
                definition.setFlags(definition.flags() ^ compat.ADVANCED)
            self._add(definition, definition.help())

    def source(
        self, name: str, label: str, help_: str, types: list[Any], *, optional: bool = False
    ) -> None:
        kind = QgsProcessingParameterFeatureSource
        self.parameter(kind, name, label, help_, types=types, optional=optional)

    def layers(self, name: str, label: str, help_: str, layer_type: Any) -> None:
        kind = QgsProcessingParameterMultipleLayers
        self.parameter(kind, name, label, help_, layerType=layer_type, optional=True)

    def field(
        self,
        name: str,
        label: str,
        help_: str,
        *,
        of: str = "INPUT",
        many: bool = False,
        optional: bool = False,
    ) -> None:
        """Fields of every type are offered, because a CSV's numbers arrive as text."""
        options = {"parentLayerParameterName": of, "allowMultiple": many, "optional": optional}
        self.parameter(QgsProcessingParameterField, name, label, help_, **options)

    def choice(
        self, name: str, label: str, help_: str, options: Sequence[str], default: str = ""
    ) -> None:
        """Without a ``default``, it is ``auto`` if that is an option, and else the first."""
        definition = QgsProcessingParameterEnum(name, tr(label), list(options))
        definition.setUsesStaticStrings(True)
        definition.setDefaultValue(default or ("auto" if "auto" in options else options[0]))
        self._add(definition, help_)

    def integer(
        self, name: str, label: str, help_: str, default: int | None = None, *, least: int = 0
    ) -> None:
        """Without a default, the parameter is optional."""
        options = {"defaultValue": default, "optional": default is None, "minValue": least}
        self.parameter(
            QgsProcessingParameterNumber, name, label, help_, type=compat.INTEGER, **options
        )

    def number(
        self,
        name: str,
        label: str,
        help_: str,
        default: float | None = None,
        *,
        signed: bool = False,
        required: bool = False,
        decimals: int = 2,
    ) -> None:
        """Without a default it is optional, unless ``required``, and takes twelve ``decimals``."""
        optional = default is None and not required
        definition = QgsProcessingParameterNumber(name, tr(label), compat.DOUBLE, default, optional)
        if not signed:
            definition.setMinimum(0.0)
        # The default of six decimals would turn a nugget of 2e-8 into 0.
        definition.setMetadata(
            {"widget_wrapper": {"decimals": 12 if default is None else decimals}}
        )
        self._add(definition, help_)

    def flag(self, name: str, label: str, help_: str, *, default: bool) -> None:
        self.parameter(QgsProcessingParameterBoolean, name, label, help_, defaultValue=default)

    def text(self, name: str, label: str, help_: str, default: str | None = None) -> None:
        kind = QgsProcessingParameterString
        self.parameter(kind, name, label, help_, defaultValue=default, optional=default is None)

    def model(
        self, help_: str, *, optional: bool = False, name: str = "MODEL", label: str = "Model file"
    ) -> None:
        files = tr("Models (*.json *.txt *.onnx);;All files (*.*)")
        kind = QgsProcessingParameterFile
        self.parameter(kind, name, label, help_, fileFilter=files, optional=optional)

    def seed(self) -> None:
        self.integer("SEED", "Random seed", "The same seed gives the same result.", 0)

    def categorical(self, label: str) -> None:
        help_ = (
            "Fields whose numbers stand for classes, such as soil type 1, 2 or 3. A field of "
            "words is read as classes anyway, so you need not list it."
        )
        self.field("CATEGORICAL", label, help_, many=True, optional=True)

    def covariate_rasters(self) -> None:
        help_ = (
            "Rasters that help to predict, such as elevation. Each band is one covariate, named "
            "after its description or else its layer. A place takes the value of the cell that "
            "it lies in."
        )
        self.layers("COVARIATE_RASTERS", "Covariate rasters", help_, compat.RASTERS)

    def categorical_rasters(self) -> None:
        help_ = (
            "Names of the rasters whose values stand for classes, such as land cover, separated "
            "by semicolons. If a raster could hold either classes or amounts, the run stops and "
            "asks."
        )
        self.text("CATEGORICAL_RASTERS", "Rasters that hold classes", help_)
        help_ = (
            "Names of the rasters to read as amounts, even if they have a palette or only a few "
            "values."
        )
        self.text("NUMERIC_RASTERS", "Rasters that hold amounts", help_)

    def coordinates(self, of: str = "INPUT") -> None:
        """Add the parameters that make points of a table."""
        help_ = "Only for a table without geometry. If empty, a field named like {} is used."
        self.field(
            "X_FIELD", "X or longitude", help_.format("longitude or x"), of=of, optional=True
        )
        self.field("Y_FIELD", "Y or latitude", help_.format("latitude or y"), of=of, optional=True)
        help_ = (
            "If empty, longitudes and latitudes are read as WGS 84. Other coordinates take the "
            "CRS of the model or of the other layers."
        )
        self.parameter(QgsProcessingParameterCrs, "CRS", "CRS of the table", help_, optional=True)

    def pool_fields(self) -> None:
        help_ = (
            "The run stops if a field shows that the rows measure different things, such as two "
            "pollutants, depths or years. If the rows do belong in one analysis, list that field "
            "here."
        )
        self.field(
            "POOL_FIELDS", "Fields whose groups may be mixed", help_, many=True, optional=True
        )

    def group_field(self) -> None:
        help_ = (
            "Rows with the same value, such as the pixels of one polygon, stay together when the "
            "model is tested. They count as one cluster, not as independent samples."
        )
        self.field("GROUP_FIELD", "Field of groups to keep together", help_, optional=True)

    def check_field(self) -> None:
        help_ = (
            "A field with your model's predictions from its own library, for some rows or all. "
            "The run stops if Mixatlas predicts anything else. If the model file can be read in "
            "two ways, these values show which is right."
        )
        self.field("CHECK_FIELD", "Your own predictions", help_, optional=True)

    def training(self) -> None:
        help_ = (
            "For a model from another library: its training rows, with the fields that it uses. "
            "They show where the model applies. Without them that is not checked, and the field "
            "'reliable' is NULL."
        )
        self.source(
            "TRAINING", "Rows that the model was trained on", help_, [compat.TABLES], optional=True
        )

    def polygon_samples(self) -> None:
        help_ = (
            "How polygons sample the rasters. 'pixels' takes every pixel of a polygon, and keeps "
            "them together when the model is tested. 'point' takes one point inside it."
        )
        self.choice("POLYGONS", "Samples that are polygons", help_, ("pixels", "point"))

    def read_as(self) -> None:
        help_ = (
            "Leave this empty unless a message asks for it. For XGBoost, it says whether to use "
            "the 'best' or 'all' trees, whether the data were 'dense' or 'sparse', and whether "
            "categories are 'codes'. Separate several words with semicolons."
        )
        self.text("READ_AS", "How the model's library predicts", help_)

    def pollutants(self) -> None:
        help_ = (
            "For a mixtures model: adds each pollutant in its own units, with its standard "
            "error. If the model's transform is 'clr', each is a share of their sum."
        )
        self.flag("POLLUTANTS", "Also predict each pollutant", help_, default=False)

    def date_order(self) -> None:
        help_ = (
            "For dates such as 03/04/2020. 'dmy' reads that as 3 April, and 'mdy' as 4 March. "
            "'auto' looks for a date that shows the order, such as 25/04/2020, and stops if "
            "there is none."
        )
        self.choice("DATE_ORDER", "Order of day and month", help_, ("auto", "dmy", "mdy"))

    def time(self, *, by_field: bool = True) -> None:
        """Add the parameters that say when a model of several periods is to predict."""
        help_ = (
            "For a model of several periods: the period to predict, such as 2020, 2020-Q1 or a "
            "date."
        )
        self.advanced.text("TIME", "Time", help_)
        if by_field:
            help_ = (
                "Gives each row its own time. If empty, the field with the same name as the "
                "model's time field is used."
            )
            self.advanced.field("TIME_FIELD", "Field of times", help_, optional=True)
        self.advanced.date_order()

    def distribution(self, *, errors: bool = True) -> None:
        """Add the parameters that ask for more of a prediction's distribution."""
        help_ = (
            "Percentages, separated by semicolons. For example, 5;95 adds pred_q5 and pred_q95: "
            "there is a 5% chance of a value below the first, and 95% below the second."
        )
        self.advanced.text("QUANTILES", "Quantiles", help_)
        help_ = "A limit, such as a legal one. Adds p_over, the chance that the value is above it."
        self.number("THRESHOLD", "Threshold", help_, signed=True)
        help_ = "For a mixtures model: a mixture, such as pc1, or a pollutant."
        self.advanced.text("VARIABLE", "Pollutant or mixture for the threshold", help_)
        if errors:
            self.advanced.errors("Errors, quantiles and p_over describe")

    def errors(self, opening: str, default: str = "measurement") -> None:
        """Add ERRORS, with the ``opening`` of a sentence on what it decides."""
        help_ = (
            f"{opening} either a new 'measurement', with its noise (the nugget), or the "
            "'surface', which is what many measurements at the place would average."
        )
        self.choice("ERRORS", "Kind of errors", help_, ("measurement", "surface"), default)

    def variable(self, if_empty: str) -> None:
        """Add VARIABLE for an algorithm that is about one, with a sentence on leaving it empty."""
        help_ = f"For a mixtures model: a pollutant, or a mixture such as pc1. {if_empty}"
        self.text("VARIABLE", "Pollutant or mixture", help_)

    def positive_class(self) -> None:
        help_ = (
            "With two classes, the model gives the probability of this one. By default it is the "
            "class that means yes, or else the last."
        )
        self.text("POSITIVE_CLASS", "Positive class", help_)

    def feature_order(self) -> None:
        help_ = (
            "Only for a model file that does not name its features (the fields or rasters that "
            "it predicts from). List them in the order of training, separated by semicolons."
        )
        self.text("FEATURES", "Input fields of a model without names", help_)

    def value_rules(self, *, censored: bool = False) -> None:
        """Add the parameters that say how to read values, which a fit can take as ``censored``."""
        help_ = "Numbers or words to read as missing, separated by semicolons, such as -999;M."
        self.text("MISSING_CODES", "Values that mean no data", help_)
        help_ = "Each code with its value, separated by semicolons, such as T=0;BDL=0.05;ND=<0.5."
        self.text("VALUE_CODES", "Codes that stand for a value", help_)
        label = "Values below a detection limit"
        help_ = "Read a value such as '<0.5' as half the limit, as the limit, or as missing."
        choices = ["half", "limit", "missing"]
        if censored:
            help_ += (
                " 'censored' makes up no number: the model knows only that the value is below "
                "the limit."
            )
            self.choice("NONDETECTS", label, help_, [*choices, "censored"], default="censored")
            help_ = "The limit for cells such as ND or <LOD, which do not state one."
            self.number("DETECTION_LIMIT", "Detection limit", help_)
            help_ = "Instead of one detection limit, if it differs from row to row."
            self.field("LIMIT_FIELD", "Field of detection limits", help_, optional=True)
        else:
            self.choice("NONDETECTS", label, help_, choices)
        help_ = (
            "'values' keeps negative numbers as they are. 'limits' reads -10 as 'below 10'. "
            "'auto' keeps them, but stops if they look like codes."
        )
        self.choice("NEGATIVES", "Negative measurements", help_, ("auto", "values", "limits"))
        help_ = "For a CSV or shapefile that is not UTF-8, such as windows-1252."
        self.text("ENCODING", "Encoding of text files", help_)

    def sink(self, name: str, label: str, help_: str, kind: Any, *, default: bool = True) -> None:
        """``default`` says whether the dialog creates it unasked. Every output can be skipped."""
        options = {"type": kind, "optional": True, "createByDefault": default}
        self.parameter(QgsProcessingParameterFeatureSink, name, label, help_, **options)

    def model_file(self) -> None:
        help_ = (
            "The fitted model, as one JSON file. Give it to the tools that predict, explain or "
            "decide."
        )
        self._file("MODEL", "Model file", help_, "Mixatlas models (*.json)")

    def report(self, help_: str) -> None:
        self._file("REPORT", "Report", help_, "HTML files (*.html)")

    def _file(self, name: str, label: str, help_: str, files: str) -> None:
        options = {"fileFilter": tr(files), "optional": True, "createByDefault": True}
        self.parameter(QgsProcessingParameterFileDestination, name, label, help_, **options)

    def result(self, name: str, label: str, *, text: bool = False) -> None:
        kind = QgsProcessingOutputString if text else QgsProcessingOutputNumber
        self._algorithm.addOutput(kind(name, tr(label)))
