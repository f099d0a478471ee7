"""The manual's page on Python, and that of the release before, run as they are written."""

import re

import pytest
from datasets import ROOT

from mixatlas.core import load_model


@pytest.fixture
def follow(tmp_path, monkeypatch):
    for folder in ("tests", "resources"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)

    def follow(page):
        text = (ROOT / page).read_text(encoding="utf-8")
        names = {}
        for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            exec(block, names)
        return names

    return follow


def test_every_example_runs_and_finds_what_was_planted(follow):
    names = follow("docs/python.md")
    effect = names["study"].table.set_index("term").loc["pred"]
    assert effect["lo_inc"] < 1 < effect["hi_inc"]
    assert list(names["result"].table["dominant"]) == ["dist", "dist"]
    assert names["hectares_over"].mean() == pytest.approx(
        names["mapped"]["p_over"].sum() * 0.16, rel=0.1
    )
    assert load_model("zinc.json").verdict.judgements[0].skill.shown


def test_the_released_examples_still_run(follow):
    names = follow("tests/data/manual-0.2.0.md")
    assert list(names["predicted"]) == ["pc1", "pc1_se", "pc2", "pc2_se", "reliable", "reason"]
