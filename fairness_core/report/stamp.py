"""The line of a kept page that changes later: its date, its neighbours, and whether it is current.

Every page has a slot of a fixed size for it, so that stamping changes neither the rest of the page
nor the file's size, by which a stored report is known to be whole.
"""

from dataclasses import dataclass
from datetime import datetime
from html import escape
from urllib.parse import quote

_OPEN, _CLOSE, _SIZE = '<div class="stamp">', "</div>", 800
"""The size, in bytes, is about twice that of the longest stamp."""
SLOT = _OPEN + " " * _SIZE + _CLOSE

Link = tuple[str, str]
"""A label, and a path relative to the page."""


@dataclass(frozen=True)
class Stamp:
    """Where a page stands among the others that are kept."""

    made_at: datetime
    previous: Link | None = None
    following: Link | None = None
    replaced_by: str | None = None
    """The path of the version that is in force, if this is not it."""
    out_of_date: bool = False
    """No version is in force."""

    def on(self, page: bytes) -> bytes:
        """The page with this stamp in place of any earlier one. One without a slot is unchanged."""
        before, slot, rest = page.partition(_OPEN.encode())
        return before + slot + self._html().encode().ljust(_SIZE) + rest[_SIZE:] if slot else page

    def _html(self) -> str:
        parts = []
        if self.replaced_by:
            current = _link("Open the current report", self.replaced_by)
            parts.append(f"<p><b>This report was replaced.</b> {current}.</p>")
        elif self.out_of_date:
            parts.append("<p><b>This report is out of date,</b> and none has replaced it.</p>")
        parts.append(f"<span>Audited on {self.made_at:%Y-%m-%d at %H:%M} UTC</span>")
        for word, link in (("Previous", self.previous), ("Next", self.following)):
            if link:
                parts.append(_link(f"{word}: {link[0]}", link[1]))
        return " ".join(parts)


def _link(label: str, path: str) -> str:
    return f'<a href="./{quote(path)}">{escape(label)}</a>'
