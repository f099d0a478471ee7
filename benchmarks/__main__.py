"""Run the named benchmarks, or all of them, and print a Markdown table."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

from .cases import Unavailable
from .harness import row, start_qgis

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}.")
    start_qgis()
    print("| Work | Result | Target | |\n| --- | --- | --- | --- |")
    for name in names or NAMES:
        try:
            importlib.import_module(f".bench_{name}", __package__).main()
        except Unavailable as reason:
            row(name, f"skipped: {reason}")


main(sys.argv[1:])
