"""The parameters of ``regionalimportance``."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterExpression

from ... import compat
from ...framework.parameters import Declare


def declare_inputs(add: Declare) -> None:
    help_ = "Points, polygons or a table with coordinates, and the model's features."
    add.source("INPUT", "Samples", help_, [compat.TABLES])
    add.source(
        "REGIONS",
        "Regions",
        "Polygons. A sample on a border or in an overlap counts once, for the smallest region.",
        [compat.POLYGONS],
        optional=True,
    )
    add.field(
        "REGION_FIELD",
        "Field of region names",
        "Polygons with the same name form one region. If empty, each polygon is a region.",
        of="REGIONS",
        optional=True,
    )
    add.field(
        "DISSOLVE_FIELD",
        "Or dissolve the samples by",
        "For polygon samples, instead of a layer of regions: the field that names their region.",
        optional=True,
    )
    add.field(
        "TARGET",
        "Target",
        "The true values. Without them, importance is how far the prediction moves.",
        optional=True,
    )
    add.model(
        "A Mixatlas model, XGBoost JSON, LightGBM text or ONNX. For any but our own, give samples "
        "that the model was not trained on. Leave this and the formula empty to have boosted "
        "trees trained on the features.",
        optional=True,
    )
    add.parameter(
        QgsProcessingParameterExpression,
        "FORMULA",
        "Or a formula",
        "A QGIS expression over the fields, such as a published regression equation.",
        parentLayerParameterName="INPUT",
        optional=True,
    )
    add.field(
        "FEATURES",
        "Features",
        "Those to shuffle; by default all that the model uses. Without a model, those to train on. "
        "For a model file that does not name its features, all of them in the order of training.",
        many=True,
        optional=True,
    )
    add.integer(
        "MIN_SAMPLES",
        "Fewest samples in a region",
        "A region with fewer gets no result, and is hatched.",
        100,
        least=1,
    )


def declare_options(add: Declare) -> None:
    add.integer("COMPONENT", "Mixture", "Which mixture of a mixtures model to explain.", 1, least=1)
    add.text(
        "GROUPS",
        "Groups of features",
        "Correlated features hide each other, so shuffle them together: "
        "people=pop_5km,pop_10km;terrain=elev_m,relief_m",
    )
    add.choice(
        "METRIC",
        "Metric",
        "'auto' is auc for two classes, logloss for more, rmse for numbers and shift without a "
        "target. Larger always means more important.",
        ("auto", "auc", "logloss", "accuracy", "rmse", "mae", "r2", "shift"),
    )
    add.positive_class()
    add.covariate_rasters()
    add.check_field()
    add.read_as()
    add.categorical("Fields that are codes, when training")
    add.integer(
        "FOLDS", "Folds, when training", "Each is scored by a model of the others.", 5, least=2
    )
    add.choice(
        "VALIDATION",
        "Kind of folds",
        "'random' samples, 'spatial' clusters or whole 'regions'. The last two show what a model "
        "relies on where it has no training data.",
        ("random", "spatial", "regions"),
    )
    add.field(
        "FOLD_FIELD", "Field of folds", "Your own folds, instead of made ones.", optional=True
    )
    add.integer(
        "REPEATS", "Shuffles", "How often each feature is shuffled in a region.", 10, least=2
    )
    add.text(
        "MAP_FEATURE",
        "Feature to show first",
        "The one that is switched on in the importance layer; by default the strongest.",
    )
    add.seed()
    add.coordinates()
    add.value_rules()


def declare_outputs(add: Declare) -> None:
    add.sink(
        "OUTPUT",
        "Dominant feature",
        "A row per region: its score, its dominant feature and whether that clearly leads.",
        compat.POLYGONS,
    )
    add.sink(
        "IMPORTANCE",
        "Importance by feature",
        "A row per region and feature, with a 95% interval. Switch features in the legend.",
        compat.POLYGONS,
    )
    add.sink(
        "DIAGNOSIS",
        "Diagnosis",
        "A row per region, coloured as healthy, easy, missing driver or over-reliant.",
        compat.POLYGONS,
        default=False,
    )
    add.report("The global ranking beside the regional results.")
    add.result("N_UNASSIGNED", "Samples in no region")
    add.result("SCORE", "Score over all scored samples")
