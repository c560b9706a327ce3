"""Bundled public tables. CREDITS.md says where each comes from."""

from pathlib import Path

FOLDER = Path(__file__).parent
"""Holds the files, such as "census_2020_surnames.csv.gz" and "uci/adult.data.gz"."""
