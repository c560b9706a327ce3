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
from pipelines.store.entries import Entry, Output

Build = Callable[[Any, Path], Output]


@dataclass(frozen=True, eq=False)
class Stage:
    """One asset. Its name and description are those of the function that builds it."""

    build: Build
    inputs: Callable[[Any], Mapping[str, Any]]
    """Everything that the result depends on. With the version of the code, it makes the key."""
    scope: Literal["shared", "period", "audit"] = "period"
    by_question: bool = True
    """Whether it is built for each question (an outcome by an attribute), or once for all."""
    needs: tuple["Stage", ...] = ()
    """Upstream stages. They must exist and must have passed their blocking checks."""
    earlier: tuple["Stage", ...] = ()
    """Stages that must also exist for the earlier periods, though their checks need not pass."""
    applies: Callable[[AuditSpec], bool] = lambda spec: True
    load: Callable[[Any, Entry], Any] = lambda work, entry: None
    """Loads its result, as the argument of a later step."""
    content: Callable[[Entry], Any] | None = None
    """Its data version, if different inputs often give the same result. The default is its key."""
    caveat: Callable[[Any], Any] = lambda work: None
    """What a new result must mention. It enters the key, but leaves an existing result current."""
    live_checks: Callable[[Any], list[Check]] = lambda work: []
    """Checks that are evaluated at every materialization, and are not stored."""
    published: bool = False
    """Kept for good under reports/, and not in the store."""
    question: Question | None = None
    """Set by `for_question`. If None, the `Work` that builds the stage gives the question."""

    @property
    def per_question(self) -> bool:
        return self.by_question and self.scope != "shared"

    def for_question(self, question: Question | None) -> "Stage":
        """A copy of this stage that is bound to one of an audit's questions."""
        return _for_question(self, question) if question and self.per_question else self

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.build.__doc__ or "")

    @property
    def checks(self) -> dict[str, Declared]:
        """The checks that are declared on this asset."""
        return shown_on(self.name)

    @cached_property
    def code_version(self) -> str:
        return code_version(self.modules)

    @property
    def modules(self) -> list[str]:
        """The modules from which its code version is computed: its own, and its step's."""
        step = steps.STEPS.get(self.name)
        return [self.build.__module__, *(step.modules if step else ())]


@cache
def _for_question(stage: Stage, question: Question) -> Stage:
    return replace(stage, question=question)


DECLARED: dict[str, Stage] = {}


def stage(**fields: Any) -> Callable[[Build], Stage]:
    """Declare a stage.

    If `fairness_core.steps` has a step of the same name, the stage takes its upstream stages from
    that step, and applies when the step does.
    """

    def declare(build: Build) -> Stage:
        name, needs = build.__name__, (*fields.get("needs", ()), *fields.get("earlier", ()))
        needs = tuple(dict.fromkeys([*(DECLARED[each] for each in steps.needs(name)), *needs]))
        own: dict[str, Any] = {"applies": partial(steps.applies, name), **fields, "needs": needs}
        DECLARED[name] = Stage(build, **own)
        return DECLARED[name]

    return declare
