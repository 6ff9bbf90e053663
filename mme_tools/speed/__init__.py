"""The speed benchmark, for Linux: python -m mme_tools.speed."""
