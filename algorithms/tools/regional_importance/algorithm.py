"""The ``regionalimportance`` algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ....core.runtime.errors import InputError, listed
from ...framework.base import Algorithm
from ...framework.parameters import Declare
from . import parameters as names

if TYPE_CHECKING:
    from ....core.explain.regional import ImportanceSettings
    from ....core.models.protocol import Probe
    from ...framework.run import Run


class RegionalImportance(Algorithm):
    NAME = "regionalimportance"
    TITLE = "Map regional importance"
    GROUP = "study"
    TAGS = ("permutation", "feature importance", "explain", "machine learning", "drivers")
    HELP = (
        "Maps which features a model relies on in each region.",
        "Each feature is shuffled among one region's samples, and its importance is how much "
        "worse the model then scores there. The model is never refitted. A region with too few "
        "samples is kept, without a result, and hatched.",
        "Give a model file, a formula, or neither: then boosted trees are trained on the features, "
        "in folds, so that every sample is scored by a model that has not seen it. For a model "
        "from XGBoost, LightGBM, scikit-learn or ONNX, give held-out samples only; on its training "
        "rows even a useless feature looks important.",
        "For a kriging or mixtures model, the features are its covariates and 'location', the "
        "kriged residual. A sample on a monitor is predicted without that monitor.",
        "Importance shows what the model uses, not what causes the outcome.",
    )

    def declare(self, add: Declare) -> None:
        names.declare_inputs(add)
        names.declare_options(add.advanced)
        names.declare_outputs(add)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.explain.regional import measure_importance
        from .inputs import read_inputs
        from .layers import write_importances, write_regions
        from .report import importance_report, verdict

        inputs = read_inputs(run)
        settings = _settings(run, inputs.probe)
        shown = _map_feature(run, inputs.probe, settings)
        region_map = inputs.region_map
        target = inputs.target.values if inputs.target else None
        task = run.task.part(0.6, 0.95)
        result = measure_importance(inputs.probe, target, region_map.regions, settings, task)
        run.note(result.notes)
        run.feedback.pushInfo(" ".join(verdict(result)))

        outputs = run.outputs
        write_regions(outputs, "OUTPUT", result, region_map, diagnosis=False)
        write_regions(outputs, "DIAGNOSIS", result, region_map, diagnosis=True)
        write_importances(outputs, "IMPORTANCE", result, region_map, shown or result.ranking[0])
        outputs.report(
            "REPORT", lambda: importance_report(result, inputs.model, region_map, run.notes)
        )
        return {"N_UNASSIGNED": result.unassigned, "SCORE": result.score}


def _settings(run: Run, probe: Probe) -> ImportanceSettings:
    from ....core.data.names import find_name
    from ....core.explain.groups import parse_groups
    from ....core.explain.regional import ImportanceSettings

    features = run.names("FEATURES")
    unused = [name for name in features if find_name(name, probe.names) is None]
    run.inputs.source("INPUT").find(unused, "named in FEATURES")
    run.note(f"The model does not use '{name}', so its importance is 0." for name in unused)
    return ImportanceSettings(
        metric=run.choice("METRIC"),
        repeats=run.integer("REPEATS"),
        min_samples=run.integer("MIN_SAMPLES"),
        seed=run.integer("SEED"),
        features=features,
        groups=parse_groups(run.text("GROUPS")),
        overall=run.outputs.wanted("REPORT"),
    )


def _map_feature(run: Run, probe: Probe, settings: ImportanceSettings) -> str | None:
    from ....core.data.names import find_name
    from ....core.explain.groups import resolve_groups

    if not run.given("MAP_FEATURE"):
        return None
    shuffled = list(resolve_groups(probe.names, settings.features, settings.groups))
    position = find_name(name := run.text("MAP_FEATURE"), shuffled)
    if position is None:
        raise InputError(f"MAP_FEATURE is '{name}', but must be one of {listed(shuffled)}.")
    return shuffled[position]
