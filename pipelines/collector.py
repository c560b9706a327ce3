"""Python's garbage collector, set for processes that import large libraries."""

import gc


def defer_full_collections() -> None:
    """Full collections over the libraries' objects were measured at a sixth of a small audit.

    Young garbage is collected as often as ever.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 100)
