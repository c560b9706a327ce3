"""`python -m pipelines` is the `disparity` command."""

from pipelines.cli.app import main

main()
