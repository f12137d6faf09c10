"""work/validated/rows.json: what became of the rows of the table and of any test table."""

from tabverdict.io.documents import Document


class RowCounts(Document):
    read: int
    """`unlabelled` plus `used`."""
    unlabelled: int
    used: int
    skipped: int
    """Lines that are not rows of data: empty ones, repeated headers and totals."""
