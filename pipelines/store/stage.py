"""What a stage declares: how it is built, what it depends on, and which checks it makes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal

from fairness_core import steps
from fairness_core.checks import Declared, shown_on
from fairness_core.results import Check
from fairness_core.spec import AuditSpec, Question
from pipelines.store.code import code_version
from pipelines.store.entries import Entry, Made

Build = Callable[[Any, Path], Made]


@dataclass(frozen=True, eq=False)
class Stage:
    """One asset. Its name and description are those of the function that builds it."""

    build: Build
    inputs: Callable[[Any], Mapping[str, Any]]
    """Everything that the result depends on. With the version of the code, it makes the key."""
    scope: Literal["shared", "period", "audit"] = "period"
    asks: bool = True
    """Made for each of an audit's questions, under its settings, and not once for all."""
    needs: tuple["Stage", ...] = ()
    """Upstream stages. They must exist and must have passed their blocking checks."""
    earlier: tuple["Stage", ...] = ()
    """Those that have to exist for the earlier periods too, though they need not pass."""
    applies: Callable[[AuditSpec], bool] = lambda spec: True
    load: Callable[[Any, Entry], Any] = lambda work, entry: None
    """Its result, as a later step takes it."""
    content: Callable[[Entry], Any] | None = None
    """What later stages depend on, if different inputs may well give the same result."""
    caveat: Callable[[Any], Any] = lambda work: None
    """What a result made now has to mention, though it does not outdate one made before."""
    watch: Callable[[Any], list[Check]] = lambda work: []
    """Checks for the Dagster UI on how the audit stands now. They are not stored."""
    published: bool = False
    """Kept for good under reports/, and not in the store."""
    question: Question | None = None
    """Set by `of`. Without one, a stage is about the question of the work that asks for it."""

    @property
    def per_question(self) -> bool:
        return self.asks and self.scope != "shared"

    def of(self, question: Question | None) -> "Stage":
        """This stage, about one question of several."""
        return _about(self, question) if question and self.per_question else self

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.build.__doc__ or "")

    @property
    def checks(self) -> dict[str, Declared]:
        """Those that it may make."""
        return shown_on(self.name)

    @cached_property
    def code_version(self) -> str:
        return code_version(self.modules)

    @property
    def modules(self) -> list[str]:
        """Its own, and those of its step."""
        step = steps.STEPS.get(self.name)
        return [self.build.__module__, *(step.modules if step else ())]


@cache
def _about(stage: Stage, question: Question) -> Stage:
    return replace(stage, question=question)


DECLARED: dict[str, Stage] = {}


def stage(**fields: Any) -> Callable[[Build], Stage]:
    """A stage with the name of a step has that step's needs, and applies when the step does."""

    def declare(build: Build) -> Stage:
        name, needs = build.__name__, (*fields.get("needs", ()), *fields.get("earlier", ()))
        needs = tuple(dict.fromkeys([*(DECLARED[each] for each in steps.needs(name)), *needs]))
        own: dict[str, Any] = {"applies": partial(steps.applies, name), **fields, "needs": needs}
        DECLARED[name] = Stage(build, **own)
        return DECLARED[name]

    return declare
