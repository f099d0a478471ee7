"""Call GDAL, which raises or only records a failure by a switch that other plugins own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from osgeo import gdal


def checked(call: Callable[..., Any], *arguments: Any) -> Any:
    """Return what the call returns, or raise ``OSError`` with GDAL's message."""
    gdal.ErrorReset()
    try:
        result = call(*arguments)
    except RuntimeError as error:
        raise OSError(0, str(error)) from None
    if gdal.GetLastErrorType() >= gdal.CE_Failure:
        raise OSError(0, gdal.GetLastErrorMsg())
    return result


@contextmanager
def quietly(**settings: str) -> Iterator[None]:
    """Keep GDAL's remarks out of the log, and change some of its settings meanwhile."""
    # GDAL 3.3 has no settings for one thread alone.
    change = getattr(gdal, "SetThreadLocalConfigOption", gdal.SetConfigOption)
    read = getattr(gdal, "GetThreadLocalConfigOption", gdal.GetConfigOption)
    before = {key: read(key, None) for key in settings}
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        for key, value in settings.items():
            change(key, value)
        yield
    finally:
        for key, value in before.items():
            change(key, value)
        gdal.PopErrorHandler()


def open_dataset(name: str | Path, flags: int = 0, options: tuple[str, ...] = ()) -> Any:
    """Return a dataset, read-only unless ``flags`` say otherwise; ``None`` if it is none."""
    with quietly(), suppress(RuntimeError):
        return gdal.OpenEx(str(name), flags, open_options=list(options))
    return None


def layer_names(name: str | Path) -> list[str]:
    dataset = open_dataset(name, gdal.OF_VECTOR)
    count = 0 if dataset is None else dataset.GetLayerCount()
    return [dataset.GetLayer(i).GetName() for i in range(count)]


def file_list(name: str | Path, flags: int = 0) -> list[str]:
    """Return every file that a dataset is read from."""
    dataset = open_dataset(name, flags)
    with quietly():
        return [] if dataset is None else dataset.GetFileList() or []


def query(dataset: Any, statement: str) -> list[Any]:
    """Run SQL, and return the first cell of each row."""
    rows = checked(dataset.ExecuteSQL, statement)
    if rows is None:
        return []
    try:
        return [row.GetField(0) for row in rows]
    finally:
        dataset.ReleaseResultSet(rows)
