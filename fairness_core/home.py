"""Where the home folder is, for the pipeline that keeps it and the API that reads its proxy."""

import os
from pathlib import Path


def locate_home(path: Path | None = None) -> Path:
    """`path`, else DISPARITY_HOME, else ./.disparity."""
    return Path(path or os.environ.get("DISPARITY_HOME") or ".disparity").expanduser().resolve()
