"""Tables and plots from finished runs: python -m mme_tools.report."""
