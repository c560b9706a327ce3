import subprocess
import sys
from pathlib import Path

import pytest

from fairness_core.errors import InputError
from fairness_core.spec import AuditSpec, load_spec, parse_spec
from fairness_core.toml_settings import keys_of

SETTINGS = """\
name = "Peña pricing"
records = "*.csv"
[columns]
surname = "last"
id = "policy"
truth = "claim"
reported_group = "race"
[outcome]
column = "premium"
favourable = "low"
"""
SECOND = '[[outcomes]]\ncolumn = "fee"\nfavourable = "low"'


@pytest.fixture
def load(tmp_path):
    def load(old="", new="", encoding="utf-8"):
        assert old in SETTINGS
        text = SETTINGS.replace(old, new, 1) if old else SETTINGS + new
        (tmp_path / "audit.toml").write_text(text, encoding=encoding)
        return load_spec(tmp_path / "audit.toml")

    return load


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("surname", "surnme", '"columns.surnme" is not a setting. Did you mean "surname"?'),
        ("[outcome]", "[outcom]", 'Did you mean "outcome"?'),
        ("", "seed = 1", "It belongs at the top"),
        ("", 'zip = "a"', "It belongs under [columns]"),
        ("", "xyzzy = 1", 'The settings there are "column", "kind"'),
        ('favourable = "low"', "", "outcome.favourable is missing. Which end"),
        ('"low"', '"cheap"', 'outcome.favourable must be "low" or "high"'),
        ('"low"', "low", "line 10"),
        ("*.csv", r"C:\Users\x.csv", "Write paths with /"),
        ('"last"', '["last"]', "columns.surname must be text"),
        ("", 'threshold = "high"', "outcome.threshold must be a number"),
        ("", "threshold = nan", "outcome.threshold must be a finite number"),
        ("", 'kind = "binary"\nthreshold = 1', "is for a continuous outcome"),
        ("", 'kind = "continuous"\npositive = "A"', 'is for kind = "binary"'),
        ("", "[policy]\nmax_set_aside = 5", "policy.max_set_aside must be less than or equal to 1"),
        ("[columns]", '[columns]\nfeatures = ["Last"]', "names reveal the group"),
        ("[columns]", '[columns]\nfeatures = ["premium"]', "would explain itself"),
        ("[columns]", '[columns]\nfeatures = ["policy"]', "identifies a record"),
        ("[columns]", '[columns]\nfeatures = ["claim"]', "not known when the decision"),
        ("[columns]", 'segments = ["race"]\n[columns]', "Take it out of segments"),
        ("[columns]", '[columns]\ncategorical = ["zone"]', "list it in features too"),
        ("[columns]", '[columns]\nfull_name = "name"', "takes the place of surname"),
        ("[columns]", f"[columns]\nfeatures = {list(map(str, range(201)))}", "at most 200"),
        ("[columns]", 'reference_group = "whte"\n[columns]', 'the groups are "white", "black"'),
        ('"claim"', '"premium"', "cannot be both columns.truth and outcome.column"),
        ("surname", "first_name", "needs columns.surname"),
        ("", "[proxy]\nshares = {white = 0.5, black = 0.2}", "add up to 0.7"),
        ("", "[proxy]\nshares = {white = 0.5, other = 0.5}", 'proxy.shares has "other"'),
        ("", '[schedule]\ntimezone = "Eastern"', "America/Chicago"),
        ("", '[schedule]\ntimezone = "../x"', "America/Chicago"),
        ("[outcome]", '[[outcomes]]\nfavourable = "low"\n[[outcomes]]', "outcomes.column is miss"),
        ("[outcome]", f"{SECOND}\nname = 'Premium'\n[[outcomes]]", "Two outcomes are called"),
        ("", SECOND, "takes the place of [outcome]"),
        ("", '[only]\nRace = ["white"]', "choosing rows by the attribute under audit"),
        ("", "only = {state = []}", "matches no row"),
        ("", 'features = ["race"]', 'Take it out of the features of "premium"'),
        ("", "positive = []", "must be a value or a list"),
        ("", "positive = 1\nlimit = 2", "0.02 for two points"),
        ("", 'per = "premium"', "both outcome.column and outcome.per"),
        ("[columns]", '[columns]\ncluster = "c"\nfeatures = ["c"]', "identifies a person"),
        ("[columns]", 'attributes = ["age"]\n[columns]', "[columns] needs age"),
        ("[columns]", 'attributes = ["race_sex"]\n[columns]', "needs sex, first_name"),
        ("[columns]", 'attributes = ["faith"]\n[columns]', 'attributes must be "race", "sex"'),
        ('records = "*.csv"', "", "records is missing"),
        ("", '[source]\nurl_variable = "A"\nquery = "q"', "takes the place of records"),
        ("", '[source]\nurl_variable = "db://me:secret@h"\nquery = "q"', "may hold a password"),
        ("", '[alternatives]\nchallengers = ["last"]', "out of alternatives.challengers"),
        ("", '[schedule]\ncron = "daily"', "five fields"),
        ("", '[notify]\nwebhook = "ftp://127.0.0.1/secret"', "starts with https://"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_gets_one_message_with_the_file_and_the_mend(load, old, new, says):
    with pytest.raises(InputError) as caught:
        load(old, new)
    message = str(caught.value)
    assert says in message and "audit.toml" in message
    assert "\n" not in message and "secret" not in message


def test_something_must_tell_the_groups_apart():
    outcome = {"column": "y", "favourable": "low"}
    with pytest.raises(InputError, match="needs surname, full_name, reported_group or prob"):
        parse_spec({"name": "a", "records": "a", "columns": {}, "outcome": outcome})


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(InputError, match="disparity init"):
        load_spec(tmp_path / "none.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_settings_saved_on_windows_are_the_same(load, encoding):
    assert load(encoding=encoding).name == "Peña pricing"


def test_plain_meanings_are_taken(load):
    assert load('favourable = "low"', 'favorable = "Lower"') == load()
    assert (
        load("[columns]", 'period = "Monthly"\nreference_group = "Caucasian"\n[columns]') == load()
    )
    assert load("[columns]", '[columns]\nfeatures = "a, b, a"').columns.features == ("a", "b")
    outcome = load("", "positive = 2").outcome
    assert (outcome.kind, outcome.positive) == ("binary", "2")
    shares = load("", "[proxy]\nshares = {White = 75, Asian = 25}").proxy.shares
    assert (shares["white"], shares["api"], shares["black"]) == (0.75, 0.25, 0)


def test_one_positive_is_text_and_several_are_a_list(load):
    assert load("", "positive = [3]").model_dump(mode="json")["outcome"]["positive"] == "3"
    assert load("", 'positive = [1, "A", true]').outcome.positives == ("1", "A", "true")


def test_each_question_has_its_own_outcome_features_and_reference():
    denial = {"name": "denial", "column": "action", "positive": [3], "favourable": "low"}
    price = {"column": "spread", "favourable": "low", "features": ["ltv", "age"]}
    columns = {"full_name": "who", "sex": "sex", "age": "age", "features": ["score", "sex", "age"]}
    spec = parse_spec(
        {"name": "a", "records": "a", "columns": columns, "outcomes": [denial, price]}
        | {"attributes": ["Race", "gender", "age", "race by sex"], "policy": {"age_cut": 40}}
    )
    asked = {(q.outcome, q.attribute): spec.asking(q) for q in spec.questions}
    assert [(a.reference_group, a.columns.features) for a in asked.values()][:4] == [
        ("white", ("score", "sex", "age")),
        ("male", ("score", "age")),
        ("under_40", ("score", "sex")),
        ("white_male", ("score", "age")),
    ]
    assert asked["spread", "age"].columns.features == ("ltv",)
    assert asked["spread", "age"].stored("outcome") == "outcome:spread"
    assert spec.all_features == ("score", "sex", "age", "ltv")
    for one in asked.values():
        assert (len(one.questions), one.question_count) == (1, 8)
        assert one.asking(one.question) == one == AuditSpec(**one.model_dump())


def test_an_audit_of_one_question_is_that_question(load):
    spec = load()
    assert spec.asking(spec.question) == spec and spec.stored("outcome") == "outcome"


def test_settings_survive_a_round_trip(load):
    spec = load("", '[proxy]\nshares = {white = 70, black = 29}\n[group_names]\nW = "white"')
    assert AuditSpec.model_validate_json(spec.model_dump_json()) == spec


def test_every_setting_is_described_in_the_schema_and_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    top, *rest = page.split("\n## `[")
    sections = {"": top} | dict(section.split("]`", 1) for section in rest)
    for key, field in keys_of(AuditSpec):
        key = key.replace("outcomes", "outcome")
        section, _, name = key.rpartition(".")
        assert field.description, key
        assert key in sections or f"| `{name}` |" in sections[section], key


def test_settings_and_summaries_load_without_heavy_libraries():
    code = "import sys, fairness_core.sources; assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
