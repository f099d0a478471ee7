"""Write docs/algorithms.md from the algorithms' own definitions."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from mixatlas.algorithms import compat
from mixatlas.algorithms.framework.base import RESOURCES
from mixatlas.algorithms.provider import ALGORITHMS

HEADER = """# Algorithm reference

`scripts/generate` writes this page from the algorithms. Run one as
`qgis_process run mixatlas:<id> -- NAME=value`. Pass a choice by name, and a list as `A;B;C`.
Names in bold are required, and those marked * are under Advanced in the dialog. Every output can be
skipped.
"""
KINDS = {
    "source": "vector layer",
    "multilayer": "layers",
    "string": "text",
    "boolean": "true or false",
    "crs": "CRS",
    "sink": "vector layer",
    "fileDestination": "file",
    "rasterDestination": "raster",
}


def _kind(parameter: Any) -> str:
    if parameter.type() == "enum":
        return ", ".join(f"`{option}`" for option in parameter.options())
    if parameter.type() == "field":
        return "fields" if parameter.allowMultiple() else "field"
    return KINDS.get(parameter.type(), parameter.type())


def _row(parameter: Any) -> str:
    default = parameter.defaultValue()
    required = default is None and not parameter.flags() & compat.OPTIONAL
    name = f"**{parameter.name()}**" if required else parameter.name()
    name += "\\*" if parameter.flags() & compat.ADVANCED else ""
    shown = (
        ""
        if default is None
        else f"`{str(default).lower() if isinstance(default, bool) else default}`"
    )
    help_ = parameter.help().replace("<", "&lt;")
    return f"| {name} | {_kind(parameter)} | {shown} | {parameter.description()}. {help_} |"


def _section(algorithm: Any) -> str:
    algorithm.initAlgorithm()
    definitions = algorithm.parameterDefinitions()
    outputs = [d for d in definitions if d.isDestination()]
    inputs = sorted(
        (d for d in definitions if d not in outputs),
        key=lambda d: bool(d.flags() & compat.ADVANCED),
    )
    lines = [
        f"## `{algorithm.name()}`",
        "",
        f"**{algorithm.displayName()}.** {algorithm.shortHelpString()}",
    ]
    for title, parameters in (("Parameter", inputs), ("Output", outputs)):
        lines += [
            "",
            f"| {title} | Takes | Default | Meaning |",
            "| --- | --- | --- | --- |",
            *map(_row, parameters),
        ]
    files = {parameter.name() for parameter in outputs}
    if results := [o for o in algorithm.outputDefinitions() if o.name() not in files]:
        lines += [
            "",
            "Returns " + ", ".join(f"`{o.name()}` ({o.description()})" for o in results) + ".",
        ]
    return "\n".join(lines) + "\n"


def reference() -> str:
    contents = " · ".join(f"[{a.NAME}](#{a.NAME})" for a in ALGORITHMS) + "\n"
    return "\n".join([HEADER, contents, *(_section(algorithm()) for algorithm in ALGORITHMS)])


if __name__ == "__main__":
    application = QgsApplication([], False)
    (RESOURCES.parent / "docs" / "algorithms.md").write_text(reference(), encoding="utf-8")
