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
    TAGS = (
        "permutation",
        "feature importance",
        "explain",
        "machine learning",
        "drivers",
        "variable importance",
        "xgboost",
        "lightgbm",
        "random forest",
        "susceptibility",
        "landslide",
        "zonal",
    )
    ONE_MAP = True
    HELP = (
        "Maps which input fields or rasters (features) a model relies on in each region, and "
        "whether they raise or lower its prediction.",
        "A feature's values are shuffled among one region's samples. The worse the model then "
        "predicts there, the more important the feature is. The model is never refitted. If you "
        "give no regions, they are made for you. A region is hatched if it has too few samples, "
        "or if the model has no skill there.",
        "Give a model file, a formula, or neither. With neither, boosted trees are trained for "
        "you, and each sample is scored by a model that has not seen it. For a model from "
        "XGBoost, LightGBM, scikit-learn or ONNX, give only samples that it was not trained on. "
        "On its training rows, even a useless feature looks important.",
        "For a kriging or mixtures model, the features are its covariates and 'location', which "
        "is what nearby samples add. A sample that the model was fitted to is predicted without "
        "its own value.",
        "To see where a change to the model helps, give the changed model as the rival.",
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
    help_ = "Points, polygons or a table with coordinates, with the fields that the model uses."
    add.source("INPUT", "Samples", help_, [compat.TABLES])
    add.model(
        "A Mixatlas model, XGBoost JSON, LightGBM text or ONNX. For a model from another "
        "library, give samples that the model was not trained on. Leave this and the formula "
        "empty to have boosted trees trained on the features.",
        optional=True,
    )
    help_ = (
        "The field of true values. Without it, importance is how far shuffling moves the "
        "prediction."
    )
    add.field("TARGET", "Target", help_, optional=True)
    help_ = (
        "The input fields to shuffle. By default, all that the model uses. Without a model, "
        "choose the fields to train on. If a model file does not name its inputs, list them all "
        "in the order of training."
    )
    add.field("FEATURES", "Features (input fields)", help_, many=True, optional=True)
    add.covariate_rasters()
    help_ = (
        "Polygons. If empty, compact regions are made, each with about the same number of "
        "samples. A sample on a border or in an overlap counts once, for the smallest region."
    )
    add.source("REGIONS", "Regions", help_, [compat.POLYGONS], optional=True)
    help_ = "Polygons with the same name form one region. If empty, each polygon is a region."
    add.field("REGION_FIELD", "Field of region names", help_, of="REGIONS", optional=True)
    help_ = (
        "A second model of the same target, such as one that uses an extra field. Each region "
        "then shows how much better the rival predicts the same samples."
    )
    add.model(help_, optional=True, name="RIVAL", label="Rival model")


def _declare_options(add: Declare) -> None:
    help_ = "For polygon samples, instead of a layer of regions: the field that names their region."
    add.field("DISSOLVE_FIELD", "Or dissolve the samples by", help_, optional=True)
    help_ = "Instead of a layer of regions: the hexagons' width from side to side, in metres."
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
        "Fields that are strongly correlated hide each other's importance, so they are shuffled "
        "as a group. You can name your own groups, as in "
        "people=pop_5km,pop_10km;terrain=elev_m,relief_m. Type none for no groups."
    )
    add.text("GROUPS", "Groups of features (input fields)", help_)
    add.choice(
        "METRIC",
        "Metric",
        "How predictions are scored. 'auto' is auc for two classes, logloss for more, rmse for "
        "numbers and shift without a target. With any of them, a larger importance means that "
        "the feature matters more.",
        ("auto", "auc", "logloss", "accuracy", "rmse", "mae", "r2", "shift"),
    )
    add.positive_class()
    add.categorical_rasters()
    add.training()
    add.check_field()
    add.read_as()
    add.categorical("Fields that hold classes, when training")
    add.integer(
        "FOLDS",
        "Folds, when training",
        "The samples are split into this many parts (folds). Each part is predicted by a "
        "model trained on the others.",
        5,
        least=2,
    )
    help_ = (
        "'auto' checks whether the samples are clustered, and allows for that in the folds and "
        "the intervals. 'random' treats them as independent. 'spatial' holds out whole areas, "
        "and 'regions' whole regions: these show what a model relies on where it has no training "
        "data."
    )
    add.choice("VALIDATION", "Kind of folds", help_, ("random", "spatial", "regions", "auto"))
    add.group_field()
    add.polygon_samples()
    add.field(
        "FOLD_FIELD",
        "Field of folds",
        "A field that gives each sample's fold, if you have your own.",
        optional=True,
    )
    add.integer(
        "REPEATS", "Shuffles", "How often each feature is shuffled in a region.", 10, least=2
    )
    help_ = (
        "The input field or raster that the importance layer shows when it opens. By default, "
        "the most important."
    )
    add.text("MAP_FEATURE", "Feature to show first", help_)
    add.seed()
    add.coordinates()
    add.value_rules()


def _declare_outputs(add: Declare) -> None:
    help_ = (
        "A row per region: how well the model scores, the input that matters most (the dominant "
        "feature), and whether it is clearly first."
    )
    add.sink("OUTPUT", "Dominant feature", help_, compat.POLYGONS)
    help_ = "The same rows, coloured by what matters more in the region than it does elsewhere."
    add.sink("STANDS_OUT", "What stands out", help_, compat.POLYGONS)
    help_ = (
        "A row per region and feature, with a direction and an interval. Each feature has a style."
    )
    add.sink("IMPORTANCE", "Importance by feature", help_, compat.POLYGONS)
    help_ = (
        "A row per region, coloured as healthy, easy, missing driver, over-reliant or no skill. "
        "A rival adds the fields gain, gain_lo and gain_hi, and a style for them."
    )
    add.sink("DIAGNOSIS", "Diagnosis", help_, compat.POLYGONS, default=False)
    add.parameter(
        QgsProcessingParameterRasterDestination,
        "SURFACE",
        "Importance surface",
        "A GeoTIFF with a band per feature, showing its importance among each place's nearest "
        "samples. It is empty where there are too few samples, or the model has no skill.",
        optional=True,
        createByDefault=False,
    )
    help_ = (
        "The input that matters most on the importance surface, hatched where it should not be "
        "trusted."
    )
    add.sink(
        "SURFACE_MAP", "Dominant feature, without regions", help_, compat.POLYGONS, default=False
    )
    add.report("What matters over the whole map, and in each region.")
    add.result("N_UNASSIGNED", "Samples in no region")
    add.result("SCORE", "Score over all scored samples")
