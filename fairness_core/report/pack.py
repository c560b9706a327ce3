"""A review as one document: each question's own sections, numbered, with a table of contents.

The sections are taken from the question's rendered page, so whatever a report shows, the pack does.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from markupsafe import Markup

from fairness_core.monitoring.shift_and_trend_results import Trend
from fairness_core.report.model import Report
from fairness_core.report.page import Links, render_html
from fairness_core.report.prose.next_steps import Shell
from fairness_core.report.prose.redlining import RedliningWords
from fairness_core.report.prose.review import Answer, Review
from fairness_core.report.prose.summary import Summary
from fairness_core.report.prose.text import capital, humanize, listed, quoted
from fairness_core.spec import Policy, Question

T = TypeVar("T")
OPENING = {
    "scope": "Scope",
    "data-limits": "Limits of the data",
    "policy-limits": "Policy limits",
    "findings": "Findings and next steps",
    "redlining": "Redlining",
}
CLOSING = {"methods": "Methods", "hashes": "Hashes"}
"""The parts before and after the questions, by anchor."""
_TOLD_ONCE = ("redlining", "assumptions", "provenance")
"""Sections that the pack gives for all questions together."""
_DIAGNOSTICS = ("estimators", "model")
"""Sections on which no verdict rests. They stay in the question's own report and the workbook."""

# Users' text is escaped, so only the templates' own markup can match these.
_SECTION = re.compile(r'<section id="([\w-]+)">(.*?)</section>', re.DOTALL)
_TITLE = re.compile(r"\s*(?:<h2>(.*?)</h2>|<details><summary><h3>(.*?)</h3>.*?</details>)", re.S)
_ANCHOR = re.compile(r'(<\w[^<>]* (?:id="|href="#))(?!shape-)')


class Section(NamedTuple):
    number: str
    anchor: str
    title: str
    html: str


@dataclass(frozen=True)
class Chapter:
    """One question, as a numbered part of the pack."""

    number: int
    answer: Answer
    report: Report
    summary: Summary
    found: dict[str, tuple[str, str]]
    """The title and the body of each section of its page, by id."""

    @property
    def anchor(self) -> str:
        return f"part-{self.number}"

    @cached_property
    def numbers(self) -> dict[str, str]:
        kept = (key for key in self.found if key not in (*_TOLD_ONCE, *_DIAGNOSTICS))
        return {key: f"{self.number}.{place}" for place, key in enumerate(kept, start=1)}

    def place_of(self, section: str) -> tuple[str, str]:
        """The number and the anchor under which the pack has one of the report's sections."""
        if section in self.numbers:
            return self.numbers[section], f"{self.anchor}-{section}"
        if section in OPENING:
            return str(list(OPENING).index(section) + 1), section
        return str(self.number), self.anchor

    @property
    def sections(self) -> list[Section]:
        return [
            Section(*self.place_of(key), Markup(title), Markup(self._moved(body)))
            for key in self.numbers
            for title, body in [self.found[key]]
        ]

    def _moved(self, html: str) -> str:
        """With anchors of its own, and with references that can be followed on paper."""

        def reference(link: re.Match[str]) -> str:
            return '<a href="#{1}">See section {0}</a>'.format(*self.place_of(link[1]))

        html = _ANCHOR.sub(rf"\1{self.anchor}-", html)
        html = re.sub(r"(</?)h3>", r"\1h4>", html)
        html = re.sub(rf'<a href="#{self.anchor}-([\w-]+)">See the figures</a>', reference, html)
        return re.sub(r"<h1>(.*?)</h1>", r'<p class="headline">\1</p>', html, flags=re.DOTALL)


@dataclass(frozen=True)
class Pack:
    """What the review's page says besides its grid."""

    review: Review
    chapters: list[Chapter]

    @classmethod
    def of(
        cls, review: Review, trends: Mapping[Question, Trend], shells: Mapping[Question, Shell]
    ) -> "Pack":
        chapters: list[Chapter] = []
        for answer in review.answers:
            if answer.report and answer.summary:
                links, trend = Links(shell=shells.get(answer.question)), trends.get(answer.question)
                found = _sections(render_html(answer.report, trend=trend, links=links))
                number = len(OPENING) + len(chapters) + 1
                chapters.append(Chapter(number, answer, answer.report, answer.summary, found))
        return cls(review, chapters)

    @property
    def parts(self) -> dict[str, tuple[int, str]]:
        """Every part's number and title, by anchor."""
        titles = OPENING | {each.anchor: each.answer.title for each in self.chapters} | CLOSING
        return {key: (number, titles[key]) for number, key in enumerate(titles, start=1)}

    @property
    def notices(self) -> dict[str, str]:
        return self._once(each.report.records.notices for each in self.chapters)

    @property
    def factors(self) -> dict[str, str]:
        """Each list of factors that an adjusted gap allows for."""
        lists = (each.report.settings.columns.features for each in self.chapters)
        return self._once([", ".join(features) or "none"] for features in lists)

    @property
    def limits(self) -> dict[str, str]:
        """Each comparison that has a limit, with the limit in the outcome's terms."""
        terms = (each.summary.terms.items() for each in self.chapters)
        return self._once((f"{k}: {told}" for k, told in of if "Limit" in told) for of in terms)

    @property
    def assumptions(self) -> dict[str, str]:
        bodies = (each.found.get("assumptions", ("", ""))[1] for each in self.chapters)
        return self._once(map(Markup, re.findall(r"<li>(.*?)</li>", b, re.DOTALL)) for b in bodies)

    @property
    def policy(self) -> list[tuple[str, object, str]]:
        """Each setting, its value, and what it means, less where its default came from."""
        return [
            (key, value, re.split(r"(?<=\.)\s+The default", meaning)[0])
            for key, value in self.chapters[0].report.settings.policy
            for meaning in [Policy.model_fields[key].description or ""]
        ]

    @property
    def hashes(self) -> dict[tuple[str, str], str]:
        """Each source with its hash, and the questions that it is of."""

        def sources(report: Report) -> Iterable[tuple[str, str]]:
            made, peers = report.provenance, report.redlining
            files = made.inputs | (peers.files if peers else {})
            yield from ((f"File {name}", value) for name, value in files.items())
            yield from ((humanize(name), value) for name, value in made.tables.items())
            own = {"Records": made.records, "Settings": made.settings, "Model": made.model}
            yield from ((name, value) for name, value in own.items() if value)

        found = self._once(sources(each.report) for each in self.chapters)
        return dict(sorted(found.items(), key=lambda item: (bool(item[1]), item[0][0])))

    @property
    def coverage(self) -> dict[str, str]:
        """Whether the review looked at officers, places and redlining, and if not, why not."""
        ranked = [each for each in self.chapters if "officers" in each.numbers]
        placed = [each for each in self.chapters if "places" in each.numbers]
        column = self.chapters[0].report.settings.columns.officer

        def where(chapters: list[Chapter], key: str) -> str:
            numbers = [each.numbers[key] for each in chapters]
            return f"section{'s' * (len(numbers) > 1)} {listed(numbers)}."

        unranked = f"Too few records for each value of {quoted(column)} to rank them."
        unnamed = "Not reviewed: no column says who decided (columns.officer)."
        peers = self.review.redlining
        return {
            "Officers": f"Ranked in {where(ranked, 'officers')}"
            if ranked
            else (unranked if column else unnamed),
            "Outcomes by place": capital(where(placed, "places")) if placed else "Not reviewed.",
            "Redlining": f"{RedliningWords(peers).headline}. See part {self.parts['redlining'][0]}."
            if peers
            else "Not reviewed.",
        }

    def has(self, *sections: str) -> bool:
        """Whether any question has one of these sections."""
        return any(key in each.numbers for each in self.chapters for key in sections)

    def _once(self, each: Iterable[Iterable[T]]) -> dict[T, str]:
        """Each of the chapters' items once, with the questions that have it unless all do."""
        titles: dict[T, list[str]] = defaultdict(list)
        for chapter, items in zip(self.chapters, each, strict=True):
            for item in dict.fromkeys(items):
                titles[item].append(chapter.answer.title)
        named = self.review.questions
        return {k: named(of) * (len(of) < len(self.chapters)) for k, of in titles.items()}


def _sections(page: str) -> dict[str, tuple[str, str]]:
    found = {}
    for key, html in _SECTION.findall(page):
        heading = _TITLE.match(html)
        title = (heading[1] or heading[2]) if heading else humanize(key)
        found[key] = title, html[heading.end() :] if heading else html
    return found
