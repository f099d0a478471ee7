"""When a row of a daily table was measured."""

import datetime

import numpy as np
import pytest

from mixatlas.core import InputError
from mixatlas.core.data.daily.calendar import read_calendar
from mixatlas.core.data.daily.layout import Layout
from mixatlas.core.data.values.coded import Coded
from mixatlas.core.data.values.times import DateStyle


def dates(date, order="auto", measured=True, **parts):
    layout = Layout(["site"], "date", ["v"], **{name: name for name in parts})
    columns = {name: Coded(cells) for name, cells in {"date": date, **parts}.items()}
    return read_calendar(layout, columns, DateStyle(order), np.full(len(date), measured))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%Y%m%d",
        "%Y-%m-%dT23:30:00Z",
        "%m/%d/%y 1:00 PM",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%Y/%m/%d 00:00:00",
    ],
)
def test_every_spelling_gives_the_same_dates(form):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in range(0, 366, 5)]
    assert dates([day.strftime(form) for day in days]).days.tolist() == days


@pytest.mark.parametrize("form", ["%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%B %Y", "%YM%m"])
def test_a_month_stands_for_all_its_days(form):
    months = [datetime.date(2020, month, 1) for month in range(1, 13)]
    found = dates([month.strftime(form) for month in months])
    assert found.days.tolist() == months
    assert 28 <= found.length <= 31


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="set DATE_ORDER"):
        dates(["01/02/2020", "03/04/2020"])
    with pytest.raises(InputError, match="all dates one way"):
        dates(["13/02/2020", "03/14/2020"])
    with pytest.raises(InputError, match="'2020-02-30' in row 2"):
        dates(["2020-02-03", "2020-02-30"])
    days = dates(["01/02/2020", 43831], "dmy").days
    assert days.astype(str).tolist() == ["2020-02-01", "2020-01-01"]


def test_a_yearly_total_among_days_is_refused():
    with pytest.raises(InputError, match="'2020' in row 3"):
        dates(["2020-01-01", "2020-01-02", "2020"])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"month": [3, "03", "Mar.", "march"]}, "2020-03-01"),
        ({"month": [3] * 4, "day": [9, "09", 9.0, "9"]}, "2020-03-09"),
        ({"day": [69] * 4}, "2020-03-09"),
    ],
)
def test_a_date_in_several_fields(parts, expected):
    assert set(dates([2020, "2020", 2020.0, "20"], **parts).days.astype(str)) == {expected}


def test_a_day_that_does_not_exist_may_have_no_value():
    parts = {"month": [2, None], "day": [30, 1]}
    assert np.isnat(dates([2021, 2021], measured=False, **parts).days).all()
    with pytest.raises(InputError, match="30 in row 1, but that month has no such day"):
        dates([2021, 2021], **parts)
    with pytest.raises(InputError, match="'13' in row 1, which is not a month"):
        dates([2021], month=[13])
    with pytest.raises(InputError, match="DATE_FIELD must hold the year alone"):
        dates(["2021-01-01"], month=[1])
