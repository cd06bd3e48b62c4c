"""The command line that the scripts in this folder share."""

import argparse
from pathlib import Path


def parse(description: str | None) -> tuple[Path, Path]:
    """Return the folder of the campaigns' results, and the folder for the figures.

    Only the study's own results are drawn into docs/figures. Others get their figures beside them.
    """
    root = Path(__file__).resolve().parents[1]
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="read and write in results/quick")
    parser.add_argument("--results", type=Path, help="read and write in this folder")
    parser.add_argument("--workers", help=argparse.SUPPRESS)  # passed on by runs/everything.py
    args = parser.parse_args()
    if folder := args.results or (args.quick and root / "results/quick"):
        return folder, folder
    return root / "results", root / "docs/figures"
