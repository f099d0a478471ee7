"""The ``simulatemaps`` algorithm."""

from __future__ import annotations

from typing import Any

from ..framework import Algorithm, Declare, Run
from ..steps.grids.parameters import declare_grid, declare_grid_crs, declare_grid_outputs

_STYLED_DRAWS = 5


class SimulateMaps(Algorithm):
    NAME = "simulatemaps"
    TITLE = "Simulate equally likely maps"
    GROUP = "decide"
    TAGS = (
        "conditional simulation",
        "sequential gaussian",
        "realisations",
        "realizations",
        "monte carlo",
        "uncertainty",
        "draws",
        "stochastic",
        "soil",
        "contamination",
        "groundwater",
        "exceedance",
        "risk",
    )
    STACK = ("UNRELIABLE",)
    HELP = (
        "Makes many maps that all agree with the samples, and differ where nobody has measured.",
        "A predicted map is smoother than the truth, so it has too few high and low values. Each "
        "of these maps is as rough as the truth. Run your own model on every band, and the spread "
        "of its results shows what the map's errors do to them.",
        "Across many maps, each cell has the mean and standard error that 'Predict a raster' "
        "gives. The grid is chosen in the same way as in that tool.",
        "For the area over a limit, 'Mean over areas' does all of this for you.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model.")
        declare_grid(add)
        add.integer("DRAWS", "Number of maps", "Each is a band. At most 1,000.", 100, least=1)
        add.variable("By default the first mixture.")
        add.time(by_field=False)
        more = add.advanced
        more.errors("A map shows")
        declare_grid_crs(more)
        more.seed()
        more.value_rules()
        declare_grid_outputs(add, "Simulated maps", "A GeoTIFF with a band for each map.")

    def execute(self, run: Run) -> dict[str, Any]:
        from ...core.decisions.maps import SimulatedMaps
        from ..steps.captions import verdict_of
        from ..steps.grids.plan import plan_grid
        from ..steps.grids.writing import write_grid
        from ..steps.model_files import open_model, open_variable
        from ..styles.rasters import raster_styles

        model = open_model(run)
        variable = open_variable(run, model, default=next(iter(getattr(model, "terms", ())), ""))
        noise = run.choice("ERRORS") == "measurement"
        maps: Any = SimulatedMaps.of(
            variable, run.integer("DRAWS"), run.integer("SEED"), noise=noise
        )
        styled = maps.outputs()[:_STYLED_DRAWS]

        def present(samples: Any, doubtful: float) -> Any:
            """All styles have the first draw's colours, so that the draws can be compared."""
            line = f"One of many possible maps. {verdict_of(variable, doubtful, 'cells')}"
            styles = raster_styles(styled, [samples[0]] * len(styled))
            return styles, dict.fromkeys(styles, line)

        write_grid(run, maps, plan_grid(run, maps), present, styled=1)
        return {}
