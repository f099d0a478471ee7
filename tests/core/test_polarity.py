"""Which of two values is the event."""

import pytest

from mixatlas.core.data.values.polarity import event_level, positive_level

PLAIN = [
    ("died", "survived"),
    ("Deceased", "Living"),
    ("1:DECEASED", "0:LIVING"),
    ("event", "censored"),
    ("relapse", "censored"),
    ("uncensored", "censored"),
    ("not alive", "alive"),
    ("asthma", "control"),
    ("asthma", "no asthma"),
    ("smoker", "non-smoker"),
    ("cancer", "cancer-free"),
    ("not disease-free", "disease-free"),
    ("Ja", "Nein"),
    ("Sí", "No"),
    ("T", "F"),
    ("1", "0"),
    ("-1", "0"),
    ("1", "-1"),
]


@pytest.mark.parametrize(("event", "other"), PLAIN)
def test_plain_words_say_which_is_the_event_in_either_order(event, other):
    for choose in (event_level, positive_level):
        assert [choose((event, other)), choose((other, event))] == [0, 1]


@pytest.mark.parametrize(
    "levels",
    [
        ("1", "2"),
        ("A", "D"),
        ("F", "M"),
        ("high", "low"),
        ("unwell", "well"),
        ("alive", "moved"),
        ("alive", "censored"),
        ("censored", "lost"),
        ("no", "unknown"),
        ("lebend", "verstorben"),
    ],
)
def test_other_words_do_not(levels):
    assert event_level(levels) is None
    assert event_level(levels[::-1]) is None


def test_a_models_positive_class_is_not_the_one_that_means_no():
    assert positive_level(("landslide", "stable")) == 0
    assert positive_level(("forest", "water")) == 1
