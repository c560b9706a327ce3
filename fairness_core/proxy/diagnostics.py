"""What the proxy reports about itself and about a period's names. It holds no name."""

from typing import Self

from fairness_core.checks import declared
from fairness_core.results import Check, Result


class ReliabilityBin(Result):
    """Many records, or many held-out names, that were given about the same probability."""

    predicted: float
    observed: float
    count: int


class GroupCalibration(Result):
    """How well one group's probabilities match the truth. Null if too few are in the group."""

    group: str
    calibration_error: float | None = None
    """The mean distance between predicted and observed, over bins of equal size."""
    auc: float | None = None
    curve: list[ReliabilityBin] = []


class HeldOutNames(Result):
    """The LSTM's quality on rare census names that it was not trained on."""

    part: str
    """Either "surname" or "first_name"."""
    names: int
    distance_closed: float
    """How far the cross-entropy fell from the prior's (0) to the names' own entropy (1)."""
    groups: list[GroupCalibration]


class NameQuality(Result):
    """What training measured, and the checks on it."""

    held_out: list[HeldOutNames]
    checks: list[Check]


class ProxySummary(Result):
    """How one period's records were proxied."""

    method: str
    rows: int
    shares: dict[str, float]
    """The shares behind the `p_<group>` columns. Empty if only sex is proxied."""
    shares_stated: bool
    """Whether the settings gave them. Otherwise they are estimated from the records."""
    sources: dict[str, int]
    """Rows by `proxy_source`."""
    names: dict[str, dict[str, int]]
    """For "surname" and "first_name", the rows by kind of name: listed, unlisted, initial, blank,
    placeholder, business or other_script."""
    places: dict[str, int] = {}
    """Rows by kind of place: tract, nearby_tract, zip, county, nearby_zip, unknown or blank."""
    joint: int = 0
    """Rows whose co-applicant's name says something that the applicant's does not."""
    matching: float | None = None
    """How often, beyond chance, those co-applicants are of the applicant's group."""


class Calibration(Result):
    """How far one period's probabilities can be trusted.

    A check's `figures` hold the `value` that was tested, and its `minimum` or `maximum`.
    """

    held_out: list[HeldOutNames]
    reported_rows: int = 0
    reported: list[GroupCalibration] = []
    """Against the reported groups, where there are some."""
    unlisted_share: float | None = None
    """The share of usable surnames that are in no table."""
    implied_shares: dict[str, dict[str, float]] = {}
    """The shares that "surname", "first_name" and "place" each imply by themselves."""
    checks: list[Check]

    def about(self, attribute: str) -> Self:
        """With only the checks that concern questions about `attribute`."""
        asked = set(attribute.split("_"))
        checks = [check for check in self.checks if asked & set(declared(check.name).about)]
        return self.model_copy(update={"checks": checks})
