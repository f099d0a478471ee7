import numpy as np

from mixatlas.algorithms.reports.opening import Opening
from mixatlas.algorithms.reports.page import Page


def test_no_figure_table_or_list_makes_a_report_large():
    page, dots = Page("Large", Opening()), np.random.default_rng(0).random((2, 30_000))
    page.figure("Dots", (10, 8), lambda figure: figure.add_subplot().plot(*dots, "o", ms=1))
    page.table(["Name"], [["x" * 100_000]] * 5000)
    page.notes(["y" * 100_000] * 500)
    html = page.html()
    assert len(html.encode()) < 1_600_000
    assert "data:image/png" in html
    assert html.count("do not fit here") == 2
