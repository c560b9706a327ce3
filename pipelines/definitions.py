"""The module that workspace.yaml names: the definitions of the home in DISPARITY_HOME."""

import dagster as dg

from pipelines.catalogue import load_definitions
from pipelines.home import Home


@dg.definitions
def defs() -> dg.Definitions:
    return load_definitions(Home.open())
