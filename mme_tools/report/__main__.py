"""Find the finished runs below some directories, print their scores, and write tables and plots."""

import sys
from pathlib import Path

import tyro

from mme_tools.extras import require
from mme_tools.report.groups import find_groups


def report(directories: list[Path], /, out: Path = Path("runs/report")) -> None:
    """Print the scores of finished runs, and write them as Markdown and CSV, with plots.

    Args:
        directories: where to look for runs, at any depth
        out: where to write
    """
    require("report", "matplotlib", "scipy", "tabulate")
    from mme_tools.report import plots, tables

    if not directories:
        sys.exit("Name at least one directory to look for runs in")
    for directory in directories:
        if not directory.is_dir():
            sys.exit(f"{directory} is not a directory")
    groups, notes = find_groups(directories)
    if not groups:
        sys.exit("\n".join([*notes, f"No finished run to report below {', '.join(map(str, directories))}"]))

    summary, comparisons, seeds = tables.score_rows(groups), tables.comparison_rows(groups), tables.seed_rows(groups)
    text = tables.markdown(summary, comparisons, seeds, notes)
    figures = "![Learning curves](learning_curves.png)\n\n![Estimated and true Q](q_values.png)\n"
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / "report.md").write_text(f"# Report\n\n{text}\n## Figures\n\n{figures}", encoding="utf-8")
        for name, rows in ("scores", summary), ("comparisons", comparisons), ("seeds", seeds):
            tables.write_csv(out / f"{name}.csv", rows)
        plots.plot_learning_curves(groups, out / "learning_curves.png")
        plots.plot_q_values(groups, out / "q_values.png")
    except OSError as error:
        sys.exit(f"Can't write to {out}: {error}")
    print(text)  # last, so that a closed pipe costs no file
    print(f"Wrote report.md, three CSV files and two plots to {out}")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    tyro.cli(report)
