"""Codes for no data, and unusual spellings of months, in a field of times."""

import numpy as np
import pytest

from mixatlas.core import InputError
from mixatlas.core.data.table import Table
from mixatlas.core.data.values.coded import Coded
from mixatlas.core.data.values.rules import ValueRules
from mixatlas.core.data.values.times import DateStyle, TimeReader, read_spans, with_time

STYLE = DateStyle.of(ValueRules.of("-999;M"))


def periods(cells, style=STYLE):
    """Return each cell's period, having checked that a prediction reads the cells alike."""
    table = with_time(Table.of([], len(cells)), [], "when", cells, style)
    timeline, times = table.features[0].timeline, table.values[:, 0]
    np.testing.assert_array_equal(TimeReader("when", timeline, style).read(cells), times)
    return [None if np.isnan(t) else timeline.labels[timeline.nearest(t)] for t in times]


@pytest.mark.parametrize("code", [-999, "-999.0", "M", "inf", "-Inf", float("inf")])
@pytest.mark.parametrize("known", [["2018", "2019"], ["1", "2"], ["dry", "wet"]])
def test_a_code_is_no_period(known, code):
    assert periods([*known, code]) == [*known, None]


@pytest.mark.parametrize("code", [-999, -9999, -99, 9999, 0, -1])
def test_a_code_that_is_not_listed_stops(code):
    with pytest.raises(InputError, match=f"row 3.*MISSING_CODES={code}"):
        periods([2018, 2019, code], DateStyle())


@pytest.mark.parametrize("code", [99, 999, -9])
def test_a_code_among_numbered_months_stops(code):
    with pytest.raises(InputError, match=f"row 13.*MISSING_CODES={code}"):
        periods([*range(1, 13), code], DateStyle())


def test_days_before_an_event_are_periods():
    assert periods([-100, -99, -98, 0], DateStyle()) == ["-100", "-99", "-98", "0"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2020.1", "2020.2", "2020.10"], ["2020-01", "2020-02", "2020-10"]),
        ([2020.01, 2020.09, 2020.1, 2020.11], ["2020-01", "2020-09", "2020-10", "2020-11"]),
        (["Dec-19", "Jan-20", "Feb-20"], ["2019-12", "2020-01", "2020-02"]),
        (["Jan-20", "Feb-20", "Mar-20"], ["2020-01", "2020-02", "2020-03"]),
        (["Dec-99", "Jan-00"], ["1999-12", "2000-01"]),
        (["Jan-20", "Jan-21", "Jan-22"], ["Jan-20", "Jan-21", "Jan-22"]),
        (["2020.25", "2020.5", "2020.75"], ["2020.25", "2020.5", "2020.75"]),
        (["1.1", "1.2", "1.10"], ["1.1", "1.2", "1.10"]),
    ],
)
def test_months_and_what_only_looks_like_them(cells, expected):
    assert periods(cells) == expected


def test_january_that_may_be_october_stops():
    with pytest.raises(InputError, match=r"January .* and October"):
        periods([2020.1, 2020.2, 2020.11])


def test_a_listed_code_is_an_unknown_date():
    starts, _ = read_spans("moved", Coded(["2020", "-999"]), STYLE, end=False)
    assert np.isnan(starts).tolist() == [False, True]
