"""A model's name for its layers, and its verdict in one line for each of their styles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.decisions.variable import Variable
from ...core.models.mixtures.model import MixtureModel
from ...core.models.protocol import Output
from ...core.runtime.errors import counted
from ...core.validation.verdict import Judgement
from ..framework import Run
from ..reports import trust


def describe_outputs(run: Run, model: Any, path: str = "") -> None:
    run.outputs.subject = _name(model, path)
    run.outputs.verdict = trust.one_line(next(iter(model.verdict.judgements), None))
    run.outputs.method = method_of(model)


def method_of(model: Any) -> str:
    """Say in a few words where a model's values come from."""
    if model.space is None:
        return "Predicted by a trained model"
    sites = len(np.unique(model.monitors, axis=0))
    return f"Interpolated by kriging from {counted(sites, 'sampled site')}"


def _name(model: Any, path: str = "") -> str:
    """Another library's file does not name its target, and goes by its own name."""
    if isinstance(model, MixtureModel):
        named, (first, *others) = [name for name in model.names if name], model.pollutants
        rest = others[0] if len(others) == 1 else f"{len(others)} more"
        return (", ".join(named[:3]) or f"Mixtures of {first} and {rest}") + model.when
    name = getattr(model, "variable", None) or model.target
    return Path(path).stem if name == "target" and path else name + getattr(model, "when", "")


def _marked(model: Any, doubtful: float, noun: str, *, several: bool) -> str:
    """Say how much is unreliable. Of ``several`` variables, another may be to blame."""
    if not doubtful:
        return ""
    if several and (why := next(iter(model.verdict.doubts(0)), None)):
        return f" All {noun} are marked unreliable, because {why}."
    share = "under 1%" if doubtful < 0.01 else f"{doubtful:.0%}"
    return f" Not reliable: {share} of the {noun}."


def _of_learned(model: Any) -> str:
    """Say what a learned model's probabilities assume, and if nothing says where it applies."""
    if model.space is not None:
        return ""
    if model.applicability is None:
        return " Where it applies was not checked."
    if model.prevalence is None:
        return ""
    return f" Probabilities assume that {100 * model.prevalence:.3g}% are '{model.classes[1]}'."


def _of_hot_spots(model: Any) -> str:
    """A model's score leaves them aside, so its line must not."""
    if model.space is None or all(surface.hot_spots is None for surface in model.surfaces):
        return ""
    return " That leaves aside the hot spots. There may be more of them between the samples."


def verdict_of(variable: Variable, doubtful: float, noun: str) -> str:
    """Return the line for a result that rests on one ``variable``."""
    several = isinstance(variable.model, MixtureModel)
    return trust.one_line(variable.judgement, variable.output.subject) + _marked(
        variable.model, doubtful, noun, several=several
    )


def verdicts(model: Any, outputs: Sequence[Output], doubtful: float, noun: str) -> dict[str, str]:
    """Return a line by label. An error or a chance goes with the variable that it is about."""
    judgements: list[Judgement | None] = list(model.verdict.judgements)
    if hasattr(model, "pollutant_verdict"):
        own = model.pollutant_verdict.judgements
        judgements += [own[j] if own else None for j in model.shown]
    marked = _marked(model, doubtful, noun, several=len(judgements) > 1)
    marked = _of_learned(model) + _of_hot_spots(model) + marked
    names = [output.name for output in outputs if output.role in ("value", "score")]
    lines = {}
    for position, output in enumerate(outputs):
        variable = getattr(model, "variable", "")
        about = {"error": outputs[position - 1].name, "chance": variable, "amount": variable}
        name = about.get(output.role, output.name)
        if output.role == "quantile":
            name = next(o.name for o in outputs if o.label == output.label.rpartition(", ")[0])
        k = names.index(name) if name in names and len(judgements) > 1 else 0
        k = model.explained if "top" in (o.name for o in outputs) and len(judgements) > 1 else k
        lines[output.label] = (
            trust.one_line(judgements[k] if k < len(judgements) else None) + marked
        )
    return lines
