"""Scores as text."""


def rounded(number: float) -> str:
    """Four significant digits, or the whole part where that is longer."""
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
