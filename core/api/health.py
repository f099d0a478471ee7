"""The effect of exposures on a health endpoint."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..data.observations import Places
from ..data.space import Space
from ..data.table import timeline_of
from ..data.values.durations import Duration
from ..data.values.rules import ValueRules
from ..data.values.times import DateStyle
from ..health import effects
from ..health.cohort import Cohort, arrange
from ..health.effect_rows import effect_rows
from ..health.exposure import Exposure, own_exposure, predicted_exposure
from ..health.families import choose_family
from ..health.fields import PARAMETERS, Fields, check_unused
from ..health.privacy import names_subject
from ..health.reading import CohortReader
from ..health.records import Records
from ..health.study import plan_health_study
from ..health.windows import Window
from ..models.exposure import dated_timeline
from ..models.spatial import SpatialModel
from ..runtime.errors import InputError, blame
from ..runtime.task import Task
from .area_places import AreaPlaces
from .frames import cells_of, columns_named, locations, own_names, own_space, row_count, take_rules
from .geo import attribute_keys
from .histories import take_from_and_to
from .options import at_time, items_in, model_in, refuse_others, take_choice
from .places import read_places
from .polygons import holds_polygons
from .results import from_rows, log_notes, table_like

_FAMILIES = ("auto", "linear", "logistic", "poisson", "cox")
_ONLY_WITH_A_MODEL = ("places", "weight_field", "time", "time_field")
_FIRST_ROWS = 10_000
"""A column that was not asked for is judged by so many."""


@dataclass(frozen=True)
class HealthEffects:
    """What a health study found.

    :param table: A row for each term, with the fields that ``healtheffects`` writes.
    :param family: The kind of regression.
    :param joint_p: The p-value of all exposures together.
    :param modifier_p: The p-value of the modifier, or NaN without one.
    :param notes: What was chosen, who was left out, and any cautions.
    """

    table: Any
    family: str
    joint_p: float
    modifier_p: float
    notes: list[str]


def health_effects(
    model: Any, cohort: Any, endpoint: str, *, xy: Sequence[str] | None = None, **options: Any
) -> HealthEffects:
    """Regress a health endpoint on exposures, with intervals that allow for their errors.

    :param model: A kriging or mixtures model, or ``None`` to use your own ``exposures``.
    :param cohort: A row for each subject, address or area, with the model's covariates.
    :param endpoint: The column with a measurement, a count, or two values such as Yes and No.
    :param xy: The two coordinate columns, unless the cohort is a GeoDataFrame.
    :param options: Columns of the cohort: ``confounders``, ``categorical``, ``exposures``,
        ``follow_up``, ``offset``, ``strata``, ``modifier``, ``subject_field``, ``start_field``,
        ``end_field``, ``cluster_field`` and ``time_field``. Also ``family``, ``window``, ``lag``,
        ``increment``, ``from_``, ``to``, ``time``, ``places``, ``weight_field``, ``bootstrap``,
        ``positive_class``, ``seed``, ``threads``, and those that say how to read values. With your
        own exposures, ``crs`` is that of ``xy``.

    >>> people = pd.read_csv("tests/data/cohort.csv").drop_duplicates("id", keep="last")
    >>> study = health_effects(None, people, "event", exposures=["a"], follow_up="stop")
    >>> study.family, study.table["term"].tolist()
    ('cox', ['a'])
    """
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    seed = options.pop("seed", 0)
    replicates = options.pop("bootstrap", 200)
    effects.check_replicates(replicates)
    increments = items_in(options.pop("increment", None))

    study = _Study(model, cohort, xy, {**options, "endpoint": endpoint}, rules, task)
    with blame("cohort"):
        planned = plan_health_study(study.cohort, study.exposure())
        steps = effects.read_increments(increments, len(planned.exposure.terms))
        fit = effects.health_effects(
            planned, replicates=replicates, seed=seed, increments=steps, task=task
        )
    notes = [*study.notes, *fit.notes]
    log_notes(notes)
    table = table_like(cohort, from_rows(effect_rows(fit)))
    return HealthEffects(table, fit.family, fit.joint_p, fit.modifier_p, notes)


class _Study:
    """Reads a table into the ``cohort`` that is regressed, and gives that its exposures."""

    def __init__(
        self,
        model: Any,
        data: Any,
        xy: Sequence[str] | None,
        options: dict[str, Any],
        rules: ValueRules,
        task: Task,
    ) -> None:
        if not row_count(data):
            raise InputError("The cohort is empty; give a row for each subject.")
        self.notes: list[str] = []
        self._data = data
        self._xy = xy
        self._rules = rules
        self._task = task

        given = {p: own_names(data, items_in(options.pop(p.lower(), None))) for p in PARAMETERS}
        fields = Fields(given, [str(key) for key in data])
        self._model = _open_model(model, fields, options, rules)
        self._places = options.pop("places", None)
        self._weight_field = options.pop("weight_field", None)
        self._space: Space = (
            self._model.space if self._model else own_space(data, xy, options.pop("crs", None))
        )
        lengths = [
            Duration.read(p, str(options.pop(p.lower(), "") or "")) for p in ("WINDOW", "LAG")
        ]
        window = Window(*lengths)
        self._dated = bool(fields["END_FIELD"] or window)
        self._timeline = dated_timeline(self._model) if self._model and self._dated else None
        visit_field = self._visit_field() if window and not fields["END_FIELD"] else []

        names = [*fields.all, *visit_field]
        self._reader = CohortReader(
            cells=dict(zip(names, columns_named(data, names))),
            fields=fields,
            xy=locations(data, xy, replace(rules, private=True), self._space),
            coordinate_fields=own_names(data, xy or ()),
            value_rules=rules,
            style=DateStyle.of(rules),
            family=take_choice(options, "family", _FAMILIES),
            positive_class=str(options.pop("positive_class", "")),
            from_and_to=take_from_and_to(options),
            note=self.notes.extend,
            task=task,
        )
        refuse_others(options)
        with blame("cohort"):
            self.cohort = self._arranged(window, visit_field)

    def _visit_field(self) -> list[str]:
        """Return the column that a window is counted back from, where rows have no end."""
        if self._model is None or timeline_of(self._model.features) is None:
            raise InputError(
                "window and lag need dates: give start_field and end_field, or a model of several "
                "periods with a time_field."
            )
        return own_names(self._data, [self._model.features[-1].name])

    def _arranged(self, window: Window, visit_field: list[str]) -> Cohort:
        records, _ = self._reader.records(calendar=self._timeline is not None)
        if window:
            records = self._reader.with_window(records, window, visit_field)
        asked = self._reader.family
        family, choice = choose_family(asked, records, areas=holds_polygons(self._data))
        self._check_other_columns(records, guessed=(asked, family) == ("auto", "logistic"))
        self.notes.append(choice)
        return arrange(records, family, self._timeline)

    def _check_other_columns(self, records: Records, *, guessed: bool) -> None:
        covariates = [feature.name for feature in self._model.features] if self._model else []
        taken = {*self._reader.cells, *self._reader.coordinate_fields, *covariates}
        columns = []
        for key in attribute_keys(self._data):
            if str(key) not in taken:
                rows = slice(None if names_subject(str(key)) else _FIRST_ROWS)
                columns.append((str(key), cells_of(self._data[key])[rows], rows))
        check_unused(columns, self._reader.fields, records, self._rules, guessed=guessed)

    def exposure(self) -> Exposure:
        """Return the user's own exposures, an area's mean, or the prediction at each address."""
        model = self._model
        if model is None:
            table = self._reader.numbers(self._reader.fields["EXPOSURES"])
            weighted = self.cohort.weighted(Places(table.values, self._reader.xy))
            return own_exposure(table.names, weighted, self._space.embed(weighted.places.xy))
        if self._takes_means(model):
            return self._of_areas(model)
        features = [f for f in model.features if not (self._timeline and f.timeline)]
        places = read_places(model, self._data, "cohort", self._xy, self._rules, features)
        weighted = self.cohort.weighted(places, self._timeline)
        return predicted_exposure(model, [(weighted, self._task)])

    def _takes_means(self, model: SpatialModel) -> bool:
        """Polygons get their mean wherever the model's covariates are known inside them."""
        weighted = self._places is not None or bool(self._weight_field)
        if weighted and self._dated:
            raise InputError(
                "places cannot be used with start_field and end_field, window or lag; give a row "
                "for each area and period, with a time_field."
            )
        if weighted or self._xy is not None or not holds_polygons(self._data):
            return weighted
        if not self._dated and all(f.timeline or f.optional for f in model.features):
            self.notes.append(
                "Each area's exposure is its plain mean; places would weight it by people."
            )
            return True
        self.notes.append(
            "Each polygon is predicted at one point inside it, from its own columns. For its mean, "
            "give places, without start_field, end_field and window."
        )
        return False

    def _of_areas(self, model: SpatialModel) -> Exposure:
        inside = AreaPlaces(
            model, self._data, self._places, self._weight_field, self._xy, self._rules, self._task
        )
        doubts = []

        def batches() -> Any:
            for batch in inside.batches():
                doubts.append(batch.doubts)
                yield batch.weighted, self._task

        exposure = predicted_exposure(model, batches()).doubted(doubts)
        return exposure.pooled(self.cohort.members.groups, self.cohort.members.rows)


def _open_model(
    model: Any, fields: Fields, options: dict[str, Any], rules: ValueRules
) -> SpatialModel | None:
    if (model is not None) == bool(fields["EXPOSURES"]):
        raise InputError("Give either a model or your own exposures.")
    if model is None:
        for name in _ONLY_WITH_A_MODEL:
            if options.pop(name, None) is not None:
                raise InputError(f"{name} is for a model; with your own exposures, leave it out.")
        return None
    if fields["END_FIELD"] and options.get("time_field"):
        raise InputError("start_field and end_field say when each row was; leave time_field out.")
    model = at_time(model_in(model), options, rules)
    if not isinstance(model, SpatialModel):
        raise InputError(
            "The model has no samples to draw again; give a kriging or mixtures model, or predict "
            "with it and give the result as exposures."
        )
    return model
