from pathlib import Path

from fairness_core.checks import REGISTER
from fairness_core.verdicts import manual
from fairness_core.verdicts.rules import RULES


def test_the_page_has_every_rule_and_check_as_the_code_has_them():
    page = (Path(__file__).parents[3] / manual.PAGE).read_text("utf-8")
    assert manual.refreshed(page) == page, "run: python -m fairness_core.verdicts.manual"
    for name in [*REGISTER, *(rule.code for rule in RULES)]:
        assert f"\n| `{name}` | " in page


def test_every_rule_says_when_it_fires_and_every_check_names_a_real_rule():
    assert all(rule.when for rule in RULES)
    assert {check.rule for check in REGISTER.values()} <= {"", *(rule.code for rule in RULES)}
