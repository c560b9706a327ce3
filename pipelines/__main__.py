"""`python -m pipelines` is the `disparity` command."""

from pipelines.cli import main

main()
