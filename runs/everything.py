"""Remake the whole study: every campaign, and then every figure. Run it again to resume.

With `--quick` or `--results`, the figures go beside the results and not into docs/figures.
"""

import runpy
import sys
from pathlib import Path

from arguments import parse

parse(__doc__, quick={})
root = Path(__file__).resolve().parents[1]
figures = [path for path in sorted(root.glob("analysis/*.py")) if path.stem != "folders"]
campaigns = [path for figure in figures if (path := root / "runs" / figure.name).exists()]
sys.path.append(str(root / "analysis"))
for script in campaigns + figures:
    print(script.relative_to(root), flush=True)
    runpy.run_path(str(script), run_name="__main__")
