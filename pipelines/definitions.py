"""The module that workspace.yaml names: the definitions of the home in DISPARITY_HOME."""

import dagster as dg

from pipelines.defs.catalogue import load_definitions
from pipelines.store.home import Home


@dg.definitions
def defs() -> dg.Definitions:
    return load_definitions(Home.open())
