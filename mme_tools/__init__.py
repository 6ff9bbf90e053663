"""What one does with finished runs: load_policy, report and play. Also the speed benchmark."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Imports load_policy on first use, so that the report need not wait for torch."""
    if name != "load_policy":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mme_tools.policy import load_policy

    return load_policy
