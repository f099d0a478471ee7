"""Read the fields of a cohort that say what happened to whom, and when."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.address_rows import follow_up_window
from ..data.response import Response
from ..data.table import Feature, Table
from ..data.values.categories import holds_words
from ..data.values.coded import Coded
from ..data.values.columns import learn_table, read_groups
from ..data.values.numbers import NumberReader
from ..data.values.rules import ValueRules, parse_cell
from ..data.values.subjects import identifiers, subject_numbers
from ..data.values.times import DateStyle, are_dates, filled, read_spans
from ..runtime.errors import DataError, InputError
from ..runtime.task import Task
from .endpoint import read_endpoint
from .fields import Fields
from .privacy import Privacy
from .records import Records, Spans
from .windows import Window


@dataclass(frozen=True)
class CohortReader:
    """Reads a cohort's ``cells``, by field. No message quotes one that could identify somebody.

    :param xy: Where each row is. A table keeps that in its ``coordinate_fields``.
    :param from_and_to: The texts of FROM and TO, which may be empty.
    :param note: Is told what was done.
    """

    cells: Mapping[str, Sequence[Any]]
    fields: Fields
    xy: np.ndarray
    coordinate_fields: Sequence[str]
    value_rules: ValueRules
    style: DateStyle
    family: str
    positive_class: str
    from_and_to: Sequence[str]
    note: Callable[[Iterable[str]], object]
    task: Task

    @property
    def _rules(self) -> ValueRules:
        return replace(self.value_rules, private=True)

    def records(self, *, calendar: bool) -> tuple[Records, list[Any]]:
        """Also return the subjects' identifiers. With ``calendar``, times must be dates."""
        fields = self.fields
        names, subjects = self._subjects()
        privacy = Privacy([*fields["SUBJECT_FIELD"], *self.coordinate_fields], self.xy)
        self._refuse_dates_as_lengths()
        endpoint = self._endpoint(privacy, subjects)
        spans = self._spans(calendar) if fields["END_FIELD"] else None
        self.note(endpoint.notes)
        if any(map(str.strip, self.from_and_to)) and not (spans and spans.dated):
            raise InputError("FROM and TO need dates in START_FIELD and END_FIELD; leave them out.")
        records = Records(
            endpoint,
            self._table("CONFOUNDERS", fields.categorical),
            self._numbers_of("FOLLOW_UP"),
            None if spans else self._numbers_of("START_FIELD"),
            self._numbers_of("OFFSET"),
            self._table("STRATA", fields["STRATA"]) if fields["STRATA"] else None,
            self._table("MODIFIER", fields.categorical) if fields["MODIFIER"] else None,
            self._clusters(),
            subjects,
            spans,
            privacy,
        )
        return records, names

    def with_window(self, records: Records, window: Window, visit_field: list[str]) -> Records:
        """Add WINDOW and LAG, and any field of dates that they are counted back from."""
        if records.spans and not records.spans.dated:
            raise InputError(
                "WINDOW and LAG need dates in START_FIELD and END_FIELD, not plain numbers; give "
                "dates, or leave them out."
            )
        for name in visit_field:
            column = Coded(self.cells[name])
            style = self.style.settled(name, column.distinct)
            records = replace(records, visits=read_spans(name, column, style, end=False))
        return replace(records, window=window)

    def numbers(self, names: Sequence[str]) -> Table:
        """Read fields that must hold numbers."""
        columns = []
        for name in names:
            # The reader would quote the first word, which here may be somebody's name.
            if holds_words(self.cells[name], self._rules):
                raise DataError(
                    f"field '{name}' holds mostly text, where numbers are needed; choose another "
                    "field, or give the value of each word in VALUE_CODES."
                )
            reader = NumberReader(name, self._rules)
            columns.append((Feature(name), reader.read(self.cells[name])))
            self.note(reader.notes())
        return Table.of(columns, len(self.xy))

    def _numbers_of(self, parameter: str) -> Table | None:
        return self.numbers(self.fields[parameter]) if self.fields[parameter] else None

    def _table(self, parameter: str, categorical: Sequence[str]) -> Table:
        cells = {name: self.cells[name] for name in self.fields[parameter]}
        table, notes = learn_table(
            cells, len(self.xy), self._rules, categorical=categorical, task=self.task
        )
        self.note(notes)
        return table

    def _subjects(self) -> tuple[list[Any], np.ndarray | None]:
        """Return the identifiers, and each row's position among them. Nobody's rows have -1."""
        for field in self.fields["SUBJECT_FIELD"]:
            names, subjects = subject_numbers(Coded(self.cells[field]), self._rules)
            if None in names:
                nobody = names.index(None)
                subjects = np.where(subjects == nobody, -1, subjects - (subjects > nobody))
                del names[nobody]
            return names, subjects
        return [], None

    def _clusters(self) -> np.ndarray | None:
        for field in self.fields["CLUSTER_FIELD"]:
            known = identifiers(self.cells[field], self._rules)
            numbers, notes = read_groups(field, known, "CLUSTER_FIELD")
            self.note(notes)
            return numbers
        return None

    def _refuse_dates_as_lengths(self) -> None:
        entry = [] if self.fields["END_FIELD"] else self.fields["START_FIELD"]
        for name in self.fields["FOLLOW_UP"] + entry:
            if _written_as_dates(self.cells[name]):
                raise DataError(
                    f"field '{name}' holds dates; give the dates of entry and exit as START_FIELD "
                    "and END_FIELD, and leave out FOLLOW_UP."
                )

    def _endpoint(self, privacy: Privacy, subjects: np.ndarray | None) -> Response:
        fields = self.fields
        (name,) = fields["ENDPOINT"]
        automatic = self.family == "auto"
        categorical = None
        if name in fields.categorical:
            categorical = True
        elif self.family in ("linear", "poisson") or (automatic and fields["OFFSET"]):
            categorical = False
        has_time = bool(fields["FOLLOW_UP"] or fields["END_FIELD"])
        return read_endpoint(
            name,
            self.cells[name],
            self._rules,
            privacy,
            np.arange(len(self.xy)) if subjects is None else subjects + 1,
            categorical=categorical,
            positive=self.positive_class,
            timed=self.family == "cox" or (automatic and has_time),
        )

    def _spans(self, calendar: bool) -> Spans:
        names = [*self.fields["START_FIELD"], *self.fields["END_FIELD"]]
        columns = [Coded(self.cells[name]) for name in names]
        cells = [cell for column in columns for cell in column.distinct]
        if not np.any(filled(cells)):
            raise DataError(f"fields '{names[0]}' and '{names[1]}' are empty; choose others.")
        if not (calendar or are_dates(cells)):
            if names[0] == names[1]:
                raise DataError(
                    f"field '{names[0]}' can be both START_FIELD and END_FIELD only if it holds "
                    "years or months; choose two fields."
                )
            starts, ends = self.numbers(names).values.T
            return Spans(starts, np.array([ends, ends]), False)
        window = follow_up_window(self.from_and_to, self.style)
        style = self.style.settled("' or '".join(names), cells)
        starts = read_spans(names[0], columns[0], style, end=False)
        ends = read_spans(names[1], columns[1], style, end=True)
        return Spans(starts[0], ends, True, window)


def _written_as_dates(cells: Sequence[Any]) -> bool:
    first = [cell for cell in cells[:100] if cell and not parse_cell(cell)]
    return len(first) > len(cells[:100]) / 2 and not np.isnan(DateStyle().spans(first[:1])).any()
