import doctest
import inspect

import pytest
from datasets import ROOT

from mixatlas import core

FUNCTIONS = [name for name in core.__all__ if name != "InputError"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_names_its_arguments_and_its_example_runs(name, tmp_path, monkeypatch):
    function = getattr(core, name)
    text = inspect.getdoc(function)
    for argument in inspect.signature(function).parameters:
        assert f":param {argument}:" in text or f"``{argument}``" in text
    assert f"{name}(" in text.partition(">>>")[2]
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(f"{core.__doc__}\n{text}", {}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
