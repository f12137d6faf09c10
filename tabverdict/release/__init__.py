"""Open the test set, and keep the ledger of openings."""
