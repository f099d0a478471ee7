"""A fitted mixtures model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ...data.doubts import RELIABILITY_FIELDS, Doubts
from ...data.names import short_name, unique_name
from ...data.observations import Places
from ...geostat.posterior import Posterior, Source
from ...geostat.records import read_surfaces, surfaces_record
from ...geostat.solvers.choice import check_memory
from ...geostat.surface import Moments
from ...geostat.surfaces import NEAR_AN_OUTLIER, Surfaces
from ...geostat.transforms import Identity, Transform
from ...runtime.errors import InputError, counted
from ...runtime.lazy import lazy
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ...validation.verdict import UNTESTED, Judgement, Verdict
from ..kriging.model import KrigingModel
from ..protocol import Model, Output, Prediction
from ..spatial import Span, SpatialModel
from ..units import units_in
from .pollutants import PollutantScale
from .sparse_pca import Mixtures

_LEADING = 3
"""The most pollutants in a mixture's label."""

_TRIVIAL = 0.25
"""Of the largest loading. A smaller one is not named in the label."""

_LEAST_WEIGHT = 1e-6
"""Of a score in a pollutant. One that is in no mixture is then as correlated as all of them."""


@dataclass(frozen=True)
class MixtureModel(SpatialModel):
    """Predicts each mixture's score, and the pollutants that are asked for.

    :param surfaces: One for each mixture's score.
    :param own_models: Of the pollutants, by position. One without is predicted from the scores.
        For the parts of a whole, they are of the standardised values.
    :param shown: The positions of the pollutants that are among the outputs.
    :param singled_out: That of the one pollutant whose lack of skill makes a result unreliable.
    :param names: The user's for the mixtures, each of which may be empty.
    :param units: Those of the pollutants. A score has none, and nor has a share.
    """

    kind: ClassVar[str] = "mixtures"

    pollutants: tuple[str, ...]
    scale: PollutantScale
    mixtures: Mixtures
    surfaces: Surfaces
    own_models: Mapping[int, KrigingModel] = field(default_factory=dict)
    shown: tuple[int, ...] = ()
    singled_out: int | None = None
    explained: int = 0
    transform: Transform = field(default_factory=Identity)
    verdict: Verdict = UNTESTED
    pollutant_verdict: Verdict = UNTESTED
    names: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    units: str = ""

    @property
    def components(self) -> tuple[str, ...]:
        """The names of the scores' fields: ``pc1``, ``pc2`` and so on."""
        return component_names(len(self.surfaces))

    @property
    def terms(self) -> dict[str, str]:
        return {name: self.describe(k) for k, name in enumerate(self.components)}

    @property
    def most_rows(self) -> int:
        return max([super().most_rows, *(own.most_rows for own in self.own_models.values())])

    def _given_name(self, component: int) -> str:
        return self.names[component] if self.names else ""

    def describe(self, component: int) -> str:
        """Label a mixture, counted from 0: by name, or by its leading pollutants."""
        if name := self._given_name(component):
            return f"{name} ({self.components[component]})"
        loading = self.mixtures.loadings[:, component]
        sizes = np.abs(loading)
        leading = [
            f"−{self.pollutants[j]}" if loading[j] < 0 else self.pollutants[j]
            for j in np.argsort(-sizes, kind="stable")[:_LEADING]
            if sizes[j] >= _TRIVIAL * sizes.max()
        ]
        return f"{self.components[component]} ({', '.join(leading)})"

    def outputs(self) -> tuple[Output, ...]:
        """List each score and each shown pollutant, with its standard error after it."""
        outputs = []
        for k, name in enumerate(self.components):
            named = bool(self._given_name(k))
            label = self.describe(k) if named else f"Mixture {self.describe(k)}"
            error_label = f"Standard error of {label if named else name}"
            outputs.append(Output(name, f"{label}{self.when}", "score"))
            outputs.append(Output(f"{name}_se", error_label, "error"))
        units = "" if self.scale.transform.compositional else self.units
        for pollutant in (self.pollutants[j] for j in self.shown):
            label = f"share of {pollutant}" if self.scale.transform.compositional else pollutant
            taken = [*RELIABILITY_FIELDS, *(output.name for output in outputs)]
            name = unique_name(pollutant, taken)
            error_name = short_name(pollutant, [*taken, name, *self.pollutants], "_se")
            outputs.append(Output(name, f"Predicted {label}{self.when}", "value", units=units))
            outputs.append(Output(error_name, f"Standard error of {label}", "error", units=units))
        return tuple(outputs)

    def posteriors(self, places: Places, task: Task = SILENT) -> dict[str, Posterior]:
        for_scores = len(self.surfaces) / (len(self.surfaces) + len(self.shown))
        scores = self.at(places, task.part(0, for_scores))
        pollutants = self._pollutants(scores, task.part(for_scores, 1)) if self.shown else []
        names = [output.name for output in self.outputs() if output.role != "error"]
        return dict(zip(names, scores + pollutants))

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Work out the :meth:`outputs` for a new measurement at each place."""
        posteriors = self.posteriors(places, task)
        names = [output.name for output in self.outputs()]
        columns = [column for p in posteriors.values() for column in (p.mean, p.sd)]
        doubts = self.doubts(places, (posterior.mean for posterior in posteriors.values()))
        return Prediction(dict(zip(names, columns)), doubts, dict(posteriors))

    def local_doubts(self, places: Places) -> Doubts:
        """Add those of the shown pollutants' monitors, and periods that lack a needed one."""
        doubts = super().local_doubts(places)
        placed = ~np.isnan(places.xy).any(axis=1)
        for j in (j for j in self.shown if j in self.own_models):
            own = self.own_models[j].surfaces
            own_places = self.surfaces.places_for(own.features, places)
            doubts[NEAR_AN_OUTLIER] |= own.near_outliers(own, own_places)
            far = np.zeros(len(placed), dtype=bool)
            far[placed] = own.network.beyond(places.xy[placed], max(own.reach, self.surfaces.reach))
            near_a_score = ~doubts[self.surfaces.far_from_monitors]
            doubts[f"far from every monitor of {self.pollutants[j]}"] = far & near_a_score
        if self.surfaces.time is None:
            return doubts
        in_mixtures = np.flatnonzero(self.mixtures.loadings.any(axis=1))
        for j in sorted({*in_mixtures, *self.shown} & set(self.own_models)):
            network = self.own_models[j].surface.network
            timeline = network.timeline or self.surfaces.time.timeline
            measured = timeline.holding(timeline.centres[network.periods])
            reason = f"{self.pollutants[j]} was not measured in its period"
            doubts[reason] = self.surfaces.time.lacking_in(measured, places)
        return doubts

    @property
    def _named_spans(self) -> list[tuple[str, Span]]:
        """A pollutant is doubted only above its highest value. A share keeps its own bounds."""
        spans = super()._named_spans
        for j in self.shown if spans and not self.scale.transform.compositional else ():
            own = self.own_models[j].spans if j in self.own_models else ()
            spans.append((self.pollutants[j], Span(None, own[0].high if own else np.inf)))
        return spans

    def judgement_of(self, name: str) -> Judgement | None:
        names = [output.name for output in self.outputs() if output.role == "value"]
        judgements = self.pollutant_verdict.judgements
        if name in names and judgements:
            return judgements[self.shown[names.index(name)]]
        return super().judgement_of(name)

    def model_doubts(self, rows: int) -> Doubts:
        doubts = super().model_doubts(rows)
        if self.singled_out is None:
            return doubts
        if reason := self.pollutant_verdict.why_unreliable(self.singled_out):
            doubts[reason] = np.ones(rows, dtype=bool)
        return doubts

    def _pollutants(self, scores: list[Posterior], task: Task) -> list[Posterior]:
        places = scores[0].places
        needed = self._needed_models
        posteriors = {}
        for done, (j, own) in enumerate(needed.items()):
            check_memory(own.surfaces.network, len(needed))
            own.surface.solve(task, cache_share=1 / len(needed))
            share = task.part(done / len(needed), (done + 1) / len(needed))
            (posteriors[j],) = own.at(self.surfaces.places_for(own.features, places), share)
        if posteriors and self.scale.transform.compositional:
            posteriors = dict(enumerate(self._shares(list(posteriors.values()))))
        if not set(self.shown) <= set(posteriors):
            posteriors = {**dict(zip(self.shown, self._pollutants_from(scores))), **posteriors}
        return [posteriors[j] for j in self.shown]

    @lazy
    def _needed_models(self) -> dict[int, KrigingModel]:
        """Copies, whose solvers share out the memory. A share needs all parts of its whole."""
        wanted = sorted(self.own_models) if self.scale.transform.compositional else self.shown
        return {j: self.own_models[j].unsolved() for j in wanted if j in self.own_models}

    def _shares(self, parts: list[Posterior]) -> list[Posterior]:
        """A share is taken to be as correlated from place to place as its own part."""
        columns = ((part.normal_mean, part.normal_variance, part.noise) for part in parts)
        shares = self.scale.marginals(Moments(*map(np.column_stack, zip(*columns))))
        return [
            Posterior.of(share, Source(part.source.surfaces, {0: float(sd)}), part.places)
            for share, part, sd in zip(shares, parts, self.scale.sd)
        ]

    def _pollutants_from(self, scores: list[Posterior]) -> list[Posterior]:
        regression = self.mixtures.regression
        mean, variance = self.mixtures.pollutants(
            np.column_stack([score.normal_mean for score in scores]),
            np.column_stack([score.normal_variance for score in scores]),
        )
        noise = np.column_stack([score.noise for score in scores]) @ regression**2
        marginals = self.scale.marginals(Moments(mean, variance, noise))
        weights = np.where(regression == 0, _LEAST_WEIGHT, regression) * self.scale.sd
        sources = [Source(self.surfaces, dict(enumerate(column))) for column in weights.T]
        return [Posterior.of(marginals[j], sources[j], scores[0].places) for j in self.shown]

    def to_record(self) -> dict[str, Any]:
        """Return the entries of its model file."""
        return {
            "pollutants": self.pollutants,
            "names": self.names,
            "units": self.units,
            "spans": [span._asdict() for span in self.spans],
            "scale": self.scale.to_record(),
            "loadings": self.mixtures.loadings,
            "regression": self.mixtures.regression,
            "residual_variance": self.mixtures.residual_variance,
            "verdict": self.verdict.to_record(),
            "pollutant_verdict": self.pollutant_verdict.to_record(),
            **surfaces_record(self.surfaces),
            "pollutant_models": [own.to_record() for own in self.own_models.values()],
        }

    @classmethod
    def from_record(cls, record: Record) -> MixtureModel:
        """Read and check what :meth:`to_record` wrote."""
        pollutants = record.texts("pollutants")
        surfaces = read_surfaces(record)
        count = len(pollutants)
        components = len(surfaces)
        mixtures = Mixtures(
            record.array("loadings", count, components),
            record.array("regression", components, count),
            record.array("residual_variance", count),
        )
        if not count or (mixtures.residual_variance < 0).any():
            raise record.wrong("residual_variance", "a list of variances, zero or more")
        names = record.texts("names") if record.has("names") else ()
        if len(names) not in (0, components):
            raise record.wrong("names", f"empty, or a list of {components}")
        scale = PollutantScale.from_record(record.record("scale"), count)
        models = [KrigingModel.from_record(entry) for entry in record.records("pollutant_models")]
        known = all(own.variable in pollutants and surfaces.serves(own.features) for own in models)
        own_models = {pollutants.index(own.variable): own for own in models if known}
        if not known or (scale.transform.compositional and len(own_models) not in (0, count)):
            raise record.wrong("pollutant_models", "of the pollutants, with the scores' covariates")
        return cls(
            pollutants=pollutants,
            scale=scale,
            mixtures=mixtures,
            surfaces=surfaces,
            own_models=own_models,
            verdict=Verdict.within(record, components),
            pollutant_verdict=Verdict.within(record, count, "pollutant_verdict"),
            names=names,
            spans=Span.within(record, components),
            units=units_in(record),
        )


def component_names(count: int) -> tuple[str, ...]:
    """Name the scores of so many mixtures."""
    return tuple(f"pc{k}" for k in range(1, count + 1))


def asked_for(model: Model, *, pollutants: bool = False, component: int = 1) -> Model:
    """Apply POLLUTANTS and COMPONENT, which only a mixtures model has any use for."""
    count = len(model.components) if isinstance(model, MixtureModel) else 1
    if not 1 <= component <= count:
        have = counted(count, "component")
        raise InputError(f"COMPONENT is {component}, but the model has {have}.")
    if not isinstance(model, MixtureModel):
        return model
    shown = tuple(range(len(model.pollutants))) if pollutants else ()
    return replace(model, shown=shown, explained=component - 1)
