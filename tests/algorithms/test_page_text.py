"""A page shows the user's words as they were typed, in a font that is installed."""

import pytest
from qgis.core import QgsFontUtils
from qgis_support import make_layer, run

from mixatlas.algorithms.framework import hooks


@pytest.fixture
def title_of(monkeypatch):
    """Print a page, and return the text and the font of its title."""
    found = []

    def look_at(layout, layers):
        label = layout.itemById("title")
        font = label.textFormat().font() if hasattr(label, "textFormat") else label.font()
        found.extend([label.currentText().replace("\N{ZERO WIDTH SPACE}", ""), font.family()])

    def print_page(title, name="sites"):
        layer = make_layer([(0, 0), (500, 400)], {"v": [1, 2]}, name=name)
        run("printmap", LAYERS=[layer], TITLE=title)
        return found

    monkeypatch.setattr(hooks.current, "keep_layout", look_at)
    return print_page


@pytest.mark.parametrize(
    "text", ["On $CURRENT_DATE", "$CURRENT_DATE(yyyy) [% 1 + 1 %]", "[[%% 2 %%]]", "<b>1</b> & $5"]
)
def test_nothing_in_a_title_is_replaced(text, title_of):
    assert title_of(text)[0] == text


def test_nothing_in_a_layers_name_is_replaced(title_of):
    assert title_of("", name="$CURRENT_DATE")[0] == "$CURRENT_DATE"


@pytest.mark.parametrize("text", ["\u200b", "\ufeff \u2060", "\u00ad", "\u0301"])
def test_an_invisible_title_counts_as_none(text, title_of):
    assert title_of(text)[0] == "sites"


def test_the_font_is_a_real_one(title_of):
    family = title_of("Zinc")[1]
    assert family != "Sans Serif"
    assert QgsFontUtils.fontFamilyOnSystem(family)
