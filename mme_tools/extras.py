"""The message for an optional library that is not installed."""

import sys
from importlib.util import find_spec

ONLY_ON_3_14 = {"onnxruntime", "sbx"}


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        python = ", with Python 3.14: there is no build for 3.15" if ONLY_ON_3_14 & set(missing) else ""
        install = f'Install the {extra} extra: pip install ".[{extra}]" in the checkout{python}'
        sys.exit(f"Missing {', '.join(missing)}. {install}")
