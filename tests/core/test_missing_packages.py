"""A package that is absent or broken gets advice, and any other error is left alone."""

import pytest

from mixatlas.core.runtime.errors import missing_package


def raised_by_importing(module, error):
    with pytest.raises(type(error)) as caught:
        exec("raise error", {"__name__": module, "error": error})
    return caught.value


@pytest.mark.parametrize(
    "error",
    [
        ImportError("dlopen(_fblas.so): Library not loaded: libgfortran.5.dylib", name="_fblas"),
        ImportError("The `scipy` install you are using seems to be broken"),
        OSError("libopenblas.dylib: no such file"),
        ValueError("numpy.dtype size changed, may indicate binary incompatibility"),
    ],
)
def test_a_package_that_fails_to_load_is_named_with_the_cause(error):
    advice = missing_package(raised_by_importing("scipy.linalg.blas", error))
    assert "package scipy" in advice
    assert str(error) in advice
    assert "macOS" in advice


def test_an_absent_package_gets_advice_for_each_system():
    advice = missing_package(ModuleNotFoundError("No module named 'pandas'", name="pandas"))
    assert all(word in advice for word in ("python3-pandas", "Windows", "Linux", "macOS"))


def test_other_errors_get_none():
    import scipy.linalg

    with pytest.raises(ValueError, match="square") as caught:
        scipy.linalg.inv([[1.0, 2.0]])
    assert missing_package(caught.value) == ""
    assert missing_package(raised_by_importing("other", ImportError(name="other"))) == ""
