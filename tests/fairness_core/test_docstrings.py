"""The public API's docstrings: Google's sections, and an example that runs."""

import doctest
import inspect
import re

import pytest

import fairness_core
from fairness_core import AuditSpec, NameProxy
from fairness_core.toml_settings import keys_of

PUBLIC = [
    each
    for each in (getattr(fairness_core, name) for name in fairness_core.__all__)
    if not each.__module__.startswith("fairness_core.report")
]
FUNCTIONS = [*filter(inspect.isfunction, PUBLIC), NameProxy.train, NameProxy.save, NameProxy.load]


def name_of(each):
    return each.__qualname__


def section(documented, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", inspect.getdoc(documented), re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_each_parameter_and_the_result_are_documented(function):
    signature = inspect.signature(function)
    documented = re.findall(r"^    \**(\w+): \S", section(function, "Args"), re.MULTILINE)
    assert documented == [name for name in signature.parameters if name != "self"]
    assert bool(section(function, "Returns")) == (signature.return_annotation is not None)


def test_each_setting_is_documented():
    fields = dict(keys_of(AuditSpec))
    sections = {key.rpartition(".")[0] for key in fields}
    assert [key for key in fields.keys() - sections if not fields[key].description] == []


@pytest.mark.parametrize("public", PUBLIC, ids=name_of)
def test_the_example_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = dict(vars(inspect.getmodule(public)))
    text = section(public, "Example")
    example = doctest.DocTestParser().get_doctest(text, names, name_of(public), None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
