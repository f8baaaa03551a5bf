"""Where runs, judge replies, baselines and the ledger are kept."""
