"""Make the checkout importable as ``mixatlas``, whatever its folder is called."""

import importlib.util
import sys
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_spec = importlib.util.spec_from_file_location(
    "mixatlas", _ROOT / "__init__.py", submodule_search_locations=[str(_ROOT)]
)
sys.modules["mixatlas"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules["mixatlas"])
