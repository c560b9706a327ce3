"""Every limit on the size of the input, with its reason. Past one, the input is refused at once.

Each is a judgement unless it names a source: far above any real audit, and low enough that a
column named by mistake is refused before it fills the memory.
"""

MAX_FEATURES = 200
"""Regressions hold a matrix of the features squared, and a rating plan has a few dozen."""

MAX_GROUPS = 50
"""Each group has a head in the network, and each pair of groups a row of bounds."""

MAX_LEVELS = 5000
"""Values of a categorical feature: room for the 3,144 US counties, and not for ids."""

MAX_SEGMENTS = 200
"""Values of a segment column. Each is an audit of its own and a row in the report."""

MAX_OFFICERS = 100_000
"""Dealers, brokers or loan officers. A national lender has some tens of thousands at most."""

MAX_OUTCOMES = 20
"""Each is up to four audits a period, and every further question widens all the ranges."""

MAX_CUTOFFS = 100
"""One for each percentile of a score. Each is a row for every group in the report."""

MAX_FILES_TO_REVIEW = 1000
"""Denials in one list. Each is compared with every approval, and is then read by a person."""

MIN_ROWS_TO_SEARCH = 500
"""For alternatives. With fewer, the 175 held out could not show half of a large gap to be gone."""

MAX_PERIODS = 1200
"""A century of months. More means that the column holds something other than dates."""

MAX_COLUMNS = 2000
"""Columns of a file: above PostgreSQL's 1,600. More means that its rows have run together."""

MAX_SETTINGS_BYTES = 1_000_000
"""Settings fill a page or two, so a larger file is the records, named by mistake."""
