"""Two checks on loading: the file's bytes are intact, and it scores here as it did when written."""

import zlib

import numpy as np

from tabverdict.runtime.card import Probes, StoredRows
from tabverdict.runtime.feeds import NUMBERS, Feeds, feed_dtype
from tabverdict.runtime.session import Scorer

# Protobuf messages concatenate, so these bytes and eight digits add one more metadata entry.
CHECKSUM_ENTRY = b"\x72\x11\x0a\x05crc32\x12\x08"
CHECKSUM_DIGITS = 8

PROBED_OUTPUTS = ("raw", "probabilities", "interval", "quantiles")
TOLERANCE = 1e-3
SHARE_TO_AGREE = 0.75
"""Float32 rounding differs between processors, and can tip a row over a split."""


def sealed(content: bytes) -> bytes:
    """A serialised model with its checksum appended. Nothing may change it afterwards."""
    return content + CHECKSUM_ENTRY + _checksum(memoryview(content))


def is_intact(content: bytes) -> bool:
    """A file without a checksum passes: whoever edits a graph on purpose removes the entry."""
    body = memoryview(content)[: -len(CHECKSUM_ENTRY) - CHECKSUM_DIGITS]
    if not content.startswith(CHECKSUM_ENTRY, len(body)):
        return True
    return content.endswith(_checksum(body))


def _checksum(body: memoryview) -> bytes:
    return b"%08x" % zlib.crc32(body)


def store_rows(feeds: Feeds) -> StoredRows:
    return {
        feed: (
            np.where(np.isnan(cells), np.array(None), cells) if feed == NUMBERS else cells
        ).tolist()
        for feed, cells in feeds.items()
    }


def stored_feeds(rows: StoredRows) -> Feeds:
    return {feed: np.array(cells, feed_dtype(feed)) for feed, cells in rows.items()}


def record_probes(scorer: Scorer, feeds: Feeds) -> Probes:
    names = [name for name in PROBED_OUTPUTS if name in scorer.outputs]
    results = [values.tolist() for values in scorer.run(feeds, names)]
    return Probes(rows=store_rows(feeds), outputs=dict(zip(names, results, strict=True)))


def passes_probes(scorer: Scorer, probes: Probes) -> bool:
    results = scorer.run(stored_feeds(probes.rows), list(probes.outputs))
    for found, expected in zip(results, map(np.array, probes.outputs.values()), strict=True):
        close = np.abs(found - expected) <= TOLERANCE * np.abs(expected).max()
        if close.all(axis=1).mean() < SHARE_TO_AGREE:
            return False
    return True
