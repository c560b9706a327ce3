"""TOML to a pydantic model: lenient where the meaning is plain, else one plain message."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from fairness_core.errors import InputError
from fairness_core.limits import MAX_SETTINGS_BYTES
from fairness_core.spelling import encoding_of, fold, listing, suggestion

M = TypeVar("M", bound=BaseModel)

_SAME_CHOICE = {
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
    "annual": "year",
    "lower": "low",
    "higher": "high",
}
_EXPECTED = {
    "tuple_type": 'a list, such as ["a", "b"]',
    "string_type": "text in quotes",
    "string_too_short": "filled in, or left out",
    "dict_type": "a table of key = value lines",
    "model_type": "a [section] of key = value lines",
}


def _choice(value: Any) -> Any:
    return _SAME_CHOICE.get(fold(value), value.strip().lower()) if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


Choice = BeforeValidator(_choice)
Word = Annotated[str, BeforeValidator(_word)]
Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_word)
]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
    AfterValidator(_distinct),
]


class Section(BaseModel):
    """Settings that cannot change once read, and that refuse unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
    )


def read_toml(path: Path) -> dict[str, Any]:
    """The settings in a file, not yet validated."""
    make_one = "`disparity init FILE` writes one from your records."
    if not path.is_file():
        raise InputError(f"{path}: there is no such settings file. {make_one}")
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is too large to be a settings file. {make_one}")
    try:
        raw = path.read_bytes()
        text = raw.decode(encoding_of(raw))
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not a text file of settings. {make_one}") from None
    except tomllib.TOMLDecodeError as error:
        mend = 'Each line is key = value, with text in straight quotes: column = "premium".'
        if path.suffix.lower() != ".toml":
            mend = f"Give the settings file, not the records; {make_one}"
        elif "\\" in text:
            mend += " Write paths with /, not \\."
        raise InputError(f"{path} is not valid TOML: {error}. {mend}") from None


def validate(model: type[M], settings: Mapping[str, Any], source: str) -> M:
    """`settings` as a `model`. The error names every fault, each with its key."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        faults = [fault for fault in error.errors() if fault["type"] == "extra_forbidden"]
        sentences = [_explain(model, fault) for fault in faults or error.errors()]
        raise InputError(f"{source}: {' '.join(dict.fromkeys(sentences))}") from None


def keys_of(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every section and setting, by its dotted key."""
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for kind in field.annotation, *get_args(field.annotation):
            if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
                yield from keys_of(kind, f"{prefix}{name}.")


def _explain(model: type[BaseModel], fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    known = dict(keys_of(model))
    if fault["type"] == "extra_forbidden":
        return f'"{key}" is not a setting.{_nearest(key, list(known))}'
    if fault["type"] == "missing":
        return f"{key} is missing. {known[key].description}"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    plain = fault["msg"].removeprefix("Input should be ").split(", unable")[0].replace("'", '"')
    return f"{key} must be {_EXPECTED.get(fault['type'], plain.replace('a valid ', 'a '))}."


def _nearest(key: str, known: list[str]) -> str:
    section, _, name = key.rpartition(".")
    places = [option.rpartition(".")[::2] for option in known]
    for home, option in places:
        if option == name and home != "outcomes":
            where = f"under [{home}]" if home else "at the top, above the first [section]"
            return f" It belongs {where}."
    siblings = [option for home, option in places if home == section]
    return suggestion(name, siblings) or f" The settings there are {listing(siblings)}."
