import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
from datasets import DATA, read_csv

from mixatlas.core import fit_kriging, predict
from mixatlas.core.runtime import blas


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_a_numpy_without_blas_multiplies_through_scipys(orders, monkeypatch):
    rng, calls, find = np.random.default_rng(0), [], scipy.linalg.blas.get_blas_funcs
    a, b = (np.asarray(rng.random(s), order=o) for s, o in zip([(7, 5), (5, 3)], orders))
    monkeypatch.setattr(blas, "NUMPY_HAS_BLAS", False)
    monkeypatch.setattr(scipy.linalg.blas, "get_blas_funcs", lambda *a: calls.append(1) or find(*a))
    np.testing.assert_allclose(blas.product(a, b), a @ b)
    np.testing.assert_allclose(blas.product(a[::2], b), a[::2] @ b)
    assert blas.product(a.astype("f"), b.astype("f")).dtype == np.float32
    assert len(calls) == 3


def test_kriging_is_the_same_through_either_blas(monkeypatch):
    samples, cells = read_csv(DATA / "meuse.csv"), read_csv(DATA / "meuse_grid.csv")
    found = []
    for has_blas in (True, False):
        monkeypatch.setattr(blas, "NUMPY_HAS_BLAS", has_blas)
        options = {"crs": "EPSG:28992", "covariates": ["dist"], "folds": 2, "range": 300}
        model = fit_kriging(samples, "zinc", xy=("x", "y"), nugget=1e4, sill=5e4, **options).model
        found.append(predict(model, cells, xy=("x", "y"))["pred_se"])
    np.testing.assert_allclose(*found, rtol=1e-9)


def test_a_build_without_blas_is_told_from_its_configuration(monkeypatch):
    for entry, expected in (({"name": "none"}, False), ({"name": "blas", "found": True}, True)):
        configuration = {"Build Dependencies": {"blas": entry}}
        monkeypatch.setattr(np.__config__, "CONFIG", configuration, raising=False)
        assert blas._numpy_has_blas() is expected


def test_on_windows_the_bundled_library_itself_is_opened(tmp_path, monkeypatch):
    (tmp_path / "numpy.libs").mkdir()
    (library := tmp_path / "numpy.libs" / "libscipy_openblas64_.dll").touch()
    module = SimpleNamespace(__file__=str(tmp_path / "numpy" / "linalg" / "_umath_linalg.pyd"))
    monkeypatch.setattr(sys, "platform", "win32")
    assert blas._libraries(module) == [str(library)]


def test_openblas_is_held_to_one_thread_and_then_released():
    get_threads, set_threads = next(blas._controls())
    before = get_threads()
    set_threads(2)
    with blas.single_threaded():
        with blas.single_threaded():
            assert get_threads() == 1
        assert get_threads() == 1
    assert get_threads() == 2
    set_threads(before)
