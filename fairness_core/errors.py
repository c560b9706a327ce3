"""The one error that a user's mistake raises."""


class InputError(ValueError):
    """Bad settings or input. The message names the file, the column or row, and the mend.

    It never quotes a person's name or id.
    """
