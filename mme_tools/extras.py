"""The message for an optional library that is not installed."""

import sys
from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        sys.exit(f'Missing {", ".join(missing)}. Install the {extra} extra: pip install ".[{extra}]" in the checkout')
