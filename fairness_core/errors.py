"""The errors whose words are safe to print and to log."""


class InputError(ValueError):
    """Bad settings or input. The message names the file, the column or row, and the mend.

    It never quotes a person's name or id, so it is safe to print and to log.

    Example:
        >>> from fairness_core import load_spec
        >>> try:
        ...     load_spec("missing.toml")
        ... except InputError as error:
        ...     print(str(error).split(". ")[0])
        missing.toml: there is no such settings file
    """


class UnreachableError(ConnectionError):
    """A database could not be reached, or went away. The same run may succeed later."""
