"""The many spellings of a number, a date, a code or a word, each read as one value."""
