"""The methods paragraph of ``kriging``."""

from __future__ import annotations

from ....core.models.kriging.fit import KrigingFit
from ...reports.methods import TRANSFORMED, cross_validation, solving, trend


def methods(fit: KrigingFit) -> list[str]:
    model, settings, surfaces = fit.model, fit.settings, fit.model.surfaces
    chosen = ", chosen by likelihood" * (settings.transform == "auto")
    family = "the sum of two scales" if settings.covariance == "auto" else settings.covariance
    directions = "isotropic"
    if anisotropy := surfaces.system.anisotropy:
        directions = f"anisotropic (ratio {anisotropy.ratio:.2f}, at {anisotropy.angle:.0f}°)"
    given = [name for name in ("nugget", "sill", "range") if getattr(settings, name) is not None]
    fitted = "estimated by maximum likelihood"
    if settings.covariance == "auto":
        fitted = "estimated by likelihood, with weak priors"
    if given:
        rest = f", and the rest {fitted}" * (len(given) < 3)
        fitted = f"given beforehand ({', '.join(given)}){rest}"
    return [
        f"The {len(fit.observed):,} values of {model.variable} were modelled "
        f"{TRANSFORMED[model.transform.name]}{chosen}, and kriged (Cressie 1993) with "
        f"{trend(surfaces)}.",
        f"The covariance was {family} with a nugget, and {directions}; its parameters were "
        f"{fitted}.",
        *solving(surfaces),
        *["Standard errors were scaled by the errors at nearby monitors."] * bool(surfaces.local),
        *["Predictions are means on the original scale."] * (model.transform.name != "none"),
        f"Accuracy is from {cross_validation(fit.study.folds)}, with the model fitted again in "
        "each fold.",
    ]
