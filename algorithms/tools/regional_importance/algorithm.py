"""The ``regionalimportance`` algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterExpression, QgsProcessingParameterRasterDestination

from ... import compat
from ...framework import Algorithm, Declare, Run


class RegionalImportance(Algorithm):
    NAME = "regionalimportance"
    TITLE = "Map regional importance"
    GROUP = "study"
    TAGS = ("permutation", "feature importance", "explain", "machine learning", "drivers")
    ONE_MAP = True
    HELP = (
        "Maps which features a model relies on in each region, and which way they push. "
        "Without regions, it makes its own.",
        "Each feature is shuffled among one region's samples, and its importance is how much "
        "worse the model then scores there. The model is never refitted. A region with too few "
        "samples, or in which the model has no skill, is kept and hatched.",
        "Give a model file, a formula, or neither: then boosted trees are trained on the features, "
        "in folds, so that every sample is scored by a model that has not seen it. For a model "
        "from XGBoost, LightGBM, scikit-learn or ONNX, give held-out samples only; on its training "
        "rows even a useless feature looks important.",
        "For a kriging or mixtures model, the features are its covariates and 'location', the "
        "kriged residual. A sample on a monitor is predicted without that monitor.",
        "To learn where a change to the model helps, give the changed one as the rival.",
        "Importance shows what the model uses, not what causes the outcome.",
    )

    def declare(self, add: Declare) -> None:
        _declare_inputs(add)
        _declare_options(add.advanced)
        add.advanced.time()
        _declare_outputs(add)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.explain.regional import by_region
        from ....core.explain.rival import with_gains
        from ....core.explain.scoring import Scoring
        from .inputs import map_feature, read_inputs, read_settings
        from .layers import write_importances, write_regions
        from .methods import methods
        from .report import importance_report, one_line, opening
        from .surface import map_surface, write_surface

        inputs, outputs, task = read_inputs(run), run.outputs, run.task
        settings = read_settings(run, inputs.probe)
        shown = map_feature(run, inputs.probe, settings)
        given, target = inputs.region_map, inputs.target.values if inputs.target else None
        inside = given.regions.codes >= 0 if given else inputs.area.placed
        scoring = Scoring(
            inputs.probe, target, inside, settings, task.part(0.6, 0.62), inputs.clusters
        )
        region_map = given or inputs.area.regions(run, scoring.scored, inputs.target)
        smooth = outputs.wanted("SURFACE") or outputs.wanted("SURFACE_MAP")
        result = by_region(scoring, region_map.regions, task.part(0.62, 0.75 if smooth else 0.95))
        if inputs.rival:
            rival = Scoring(*inputs.rival, inside, settings, task.worker(), inputs.clusters)
            result = with_gains(result, scoring, rival, region_map.regions)
        surface = (
            map_surface(scoring, result, inputs.area, task.part(0.75, 0.95)) if smooth else None
        )
        run.note(note for note in (inputs.area.notes if smooth else ()) if note not in run.notes)
        first_lines = opening(result, inputs.scope, surface, inputs.units)
        run.conclude(result.notes, first_lines)
        outputs.subject, outputs.verdict = inputs.subject, one_line(result)

        for name in ("OUTPUT", "STANDS_OUT", "DIAGNOSIS"):
            write_regions(outputs, name, result, region_map)
        write_importances(outputs, "IMPORTANCE", result, region_map, shown or result.ranking[0])
        if surface:
            write_surface(outputs, surface)
        run.report(
            lambda: importance_report(
                result, first_lines, inputs.model, region_map, surface, run.notes
            ),
            lambda: methods(
                result,
                settings,
                inputs.validation,
                surface,
                made=not (run.given("REGIONS") or run.given("DISSOLVE_FIELD")),
            ),
        )
        return {"N_UNASSIGNED": result.unassigned, "SCORE": result.score}


def _declare_inputs(add: Declare) -> None:
    help_ = "Points, polygons or a table with coordinates, and the model's features."
    add.source("INPUT", "Samples", help_, [compat.TABLES])
    add.model(
        "A Mixatlas model, XGBoost JSON, LightGBM text or ONNX. For any but our own, give samples "
        "that the model was not trained on. Leave this and the formula empty to have boosted "
        "trees trained on the features.",
        optional=True,
    )
    help_ = "The true values. Without them, importance is how far the prediction moves."
    add.field("TARGET", "Target", help_, optional=True)
    help_ = (
        "Those to shuffle; by default all that the model uses. Without a model, those to train on. "
        "For a model file that does not name its features, all of them in the order of training."
    )
    add.field("FEATURES", "Features", help_, many=True, optional=True)
    add.covariate_rasters()
    help_ = (
        "Polygons; if empty, compact regions of about equal counts are made. A sample on a border "
        "or in an overlap counts once, for the smallest region."
    )
    add.source("REGIONS", "Regions", help_, [compat.POLYGONS], optional=True)
    help_ = "Polygons with the same name form one region. If empty, each polygon is a region."
    add.field("REGION_FIELD", "Field of region names", help_, of="REGIONS", optional=True)
    help_ = (
        "A second model of the same target, such as one with a further feature. Each region then "
        "gets its gain over the first, on the same samples."
    )
    add.model(help_, optional=True, name="RIVAL", label="Rival model")


def _declare_options(add: Declare) -> None:
    help_ = "For polygon samples, instead of a layer of regions: the field that names their region."
    add.field("DISSOLVE_FIELD", "Or dissolve the samples by", help_, optional=True)
    help_ = "Instead of a layer of regions: their width from side to side, in metres."
    add.number("REGION_SIZE", "Or hexagons of this size", help_)
    help_ = "A region with fewer gets no result, and is hatched."
    add.integer("MIN_SAMPLES", "Fewest samples in a region", help_, 100, least=1)
    add.parameter(
        QgsProcessingParameterExpression,
        "FORMULA",
        "Or a formula",
        "A QGIS expression over the fields, such as a published regression equation.",
        parentLayerParameterName="INPUT",
        optional=True,
    )
    add.integer("COMPONENT", "Mixture", "Which mixture of a mixtures model to explain.", 1, least=1)
    help_ = (
        "Strongly correlated features hide each other, so they are judged as a group. Name groups "
        "of your own, as in people=pop_5km,pop_10km;terrain=elev_m,relief_m, or type none."
    )
    add.text("GROUPS", "Groups of features", help_)
    add.choice(
        "METRIC",
        "Metric",
        "'auto' is auc for two classes, logloss for more, rmse for numbers and shift without a "
        "target. Larger always means more important.",
        ("auto", "auc", "logloss", "accuracy", "rmse", "mae", "r2", "shift"),
    )
    add.positive_class()
    add.categorical_rasters()
    add.training()
    add.check_field()
    add.read_as()
    add.categorical("Fields that are codes, when training")
    add.integer(
        "FOLDS", "Folds, when training", "Each is scored by a model of the others.", 5, least=2
    )
    help_ = (
        "'auto' finds whether the samples are clustered, for the folds and for the intervals. "
        "'random' takes them as independent. 'spatial' areas or whole 'regions' show what a model "
        "relies on where it has no training data."
    )
    add.choice("VALIDATION", "Kind of folds", help_, ("random", "spatial", "regions", "auto"))
    add.group_field()
    add.polygon_samples()
    add.field(
        "FOLD_FIELD", "Field of folds", "Your own folds, instead of made ones.", optional=True
    )
    add.integer(
        "REPEATS", "Shuffles", "How often each feature is shuffled in a region.", 10, least=2
    )
    help_ = "The one whose style the importance layer opens with; by default the strongest."
    add.text("MAP_FEATURE", "Feature to show first", help_)
    add.seed()
    add.coordinates()
    add.value_rules()


def _declare_outputs(add: Declare) -> None:
    help_ = "A row per region: its score, its dominant feature and whether that clearly leads."
    add.sink("OUTPUT", "Dominant feature", help_, compat.POLYGONS)
    help_ = "The same rows, coloured by what matters more in the region than it does elsewhere."
    add.sink("STANDS_OUT", "What stands out", help_, compat.POLYGONS)
    help_ = (
        "A row per region and feature, with a direction and an interval. Each feature has a style."
    )
    add.sink("IMPORTANCE", "Importance by feature", help_, compat.POLYGONS)
    help_ = (
        "A row per region, coloured as healthy, easy, missing driver, over-reliant or no skill. "
        "With a rival, it has gain, gain_lo and gain_hi, and a style for them."
    )
    add.sink("DIAGNOSIS", "Diagnosis", help_, compat.POLYGONS, default=False)
    add.parameter(
        QgsProcessingParameterRasterDestination,
        "SURFACE",
        "Importance surface",
        "A GeoTIFF with a band per feature, from each place's nearest samples. It is empty where "
        "they are too few, or the model has no skill.",
        optional=True,
        createByDefault=False,
    )
    help_ = "The surface's dominant feature, hatched where it should not be trusted."
    add.sink(
        "SURFACE_MAP", "Dominant feature, without regions", help_, compat.POLYGONS, default=False
    )
    add.report("The global ranking beside the regional results.")
    add.result("N_UNASSIGNED", "Samples in no region")
    add.result("SCORE", "Score over all scored samples")
