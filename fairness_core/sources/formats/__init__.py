"""File formats: from bytes to a header and rows of cells, and back."""
