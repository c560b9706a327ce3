"""The errors whose words are safe to print and to log."""


class InputError(ValueError):
    """Bad settings or input. The message names the file, the column or row, and the mend.

    It never quotes a person's name or id.
    """


class UnreachableError(ConnectionError):
    """A database could not be reached, or went away. The same run may succeed later."""
