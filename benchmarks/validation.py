"""Run the named studies, or all of them, and put their tables into docs/validation.md."""

from __future__ import annotations

import importlib
import sys

from .cases import ROOT

NAMES = (
    "accuracy",
    "decisions",
    "explaining",
    "exposure",
    "health",
    "learning",
    "measurements",
    "network",
    "trust",
    "paper",
    "mixtures",
)
PAGE = ROOT / "docs" / "validation.md"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No study {', '.join(unknown)}; there are {', '.join(NAMES)}.")
    for name in names or NAMES:
        for key, table in importlib.import_module(f".studies.{name}", __package__).tables():
            print(f"{table}\n", flush=True)
            before, rest = PAGE.read_text(encoding="utf-8").split(mark := f"<!-- {key} -->\n")
            after = rest[rest.index("<!-- end -->") :]
            PAGE.write_text(f"{before}{mark}\n{table}\n\n{after}", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
