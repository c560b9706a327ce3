"""From names and places to group probabilities."""

from typing import TYPE_CHECKING

from fairness_core.lazy import lazy_exports
from fairness_core.proxy.diagnostics import Calibration, NameQuality, ProxySummary
from fairness_core.proxy.settings import GEOGRAPHY_FILES, NameFiles, Training

if TYPE_CHECKING:
    from fairness_core.proxy.calibration import calibrate
    from fairness_core.proxy.census import build_name_tables
    from fairness_core.proxy.groups import GROUPS
    from fairness_core.proxy.name_proxy import NameProxy
    from fairness_core.proxy.places import build_geography
    from fairness_core.proxy.saved import cached_proxy, find_proxy
    from fairness_core.proxy.scoring import proxy_frame, proxy_records

__all__ = [
    "GEOGRAPHY_FILES",
    "GROUPS",
    "Calibration",
    "NameFiles",
    "NameProxy",
    "NameQuality",
    "ProxySummary",
    "Training",
    "build_geography",
    "build_name_tables",
    "cached_proxy",
    "calibrate",
    "find_proxy",
    "proxy_frame",
    "proxy_records",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "GROUPS": "groups",
        "NameProxy": "name_proxy",
        "build_geography": "places",
        "build_name_tables": "census",
        "cached_proxy": "saved",
        "calibrate": "calibration",
        "find_proxy": "saved",
        "proxy_frame": "scoring",
        "proxy_records": "scoring",
    },
)
