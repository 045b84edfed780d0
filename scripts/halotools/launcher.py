"""Starts a command from a checkout, with whichever Python has the libraries.

Imports only the standard library: it runs before any other is known to be there.
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

LIBRARIES = ("h5py", "matplotlib", "numpy")
ENVIRONMENTS = (".venv", ".env")  # as the set-up makes them, with pip or with conda
SCRIPTS = Path(__file__).resolve().parent.parent


def _untried_pythons() -> list[Path]:
    roots = [SCRIPTS.parent / name for name in ENVIRONMENTS]
    tried = [i for i, root in enumerate(roots) if root.resolve() == Path(sys.prefix).resolve()]
    pythons = [root / "bin" / "python" for root in roots[tried[-1] + 1 if tried else 0 :]]
    return [python for python in pythons if os.access(python, os.X_OK)]


def launch(module: str) -> None:
    """Calls the module's main() and exits with its status."""
    missing = [name for name in LIBRARIES if importlib.util.find_spec(name) is None]
    if not missing:
        sys.exit(importlib.import_module(module).main())
    for python in _untried_pythons():
        if str(python) != sys.executable:
            os.execv(python, [str(python), *sys.argv])
    sys.exit(
        f"{Path(sys.argv[0]).name}: {sys.executable} lacks {', '.join(missing)}; "
        f"run `python3 -m pip install {' '.join(missing)}`, or the set-up in the README"
    )
