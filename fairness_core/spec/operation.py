"""The settings for running unattended."""

import re
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from fairness_core.toml_settings import Section


def known_zone(key: str, name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'{key} "{name}" is unknown. Use a name such as "America/Chicago" or "UTC".'
        ) from None


class Schedule(Section):
    """When the audit runs by itself."""

    cron: str = "0 6 * * *"
    """Minute, hour, day of the month, month and day of the week."""
    timezone: str = "UTC"
    """The time zone of `cron`, such as America/Chicago."""
    settle_seconds: float = Field(10, ge=0)
    """A file is read only after it has stayed unchanged for this long."""
    stale_after_days: float | None = Field(None, gt=0)
    """When the UI marks the reports as late. The default is one and a half periods."""

    @model_validator(mode="after")
    def _tell_time(self) -> Self:
        if not re.fullmatch(r"@[a-z]+|([\w*/,#?-]+ +){4}[\w*/,#?-]+", self.cron):
            raise ValueError('schedule.cron needs five fields, such as "0 6 * * *".')
        known_zone("schedule.timezone", self.timezone)
        return self


class Notify(Section):
    """A webhook for changed verdicts and failed runs."""

    webhook: str | None = None
    """The http or https address to post to."""
    timeout_seconds: float = Field(10, gt=0, le=120)
    """How long one attempt may take."""
    retries: int = Field(3, ge=0, le=10)
    """How many more attempts follow a failed one."""

    @field_validator("webhook")
    @classmethod
    def _is_web_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(?i)https?://[^\s/?#]+\S*", address):
            raise ValueError(
                "notify.webhook must be an address that starts with https:// or http://."
            )
        return address
