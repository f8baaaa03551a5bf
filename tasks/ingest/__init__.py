"""The ingest step: from a suite's files to parts, in each of which some cases stand with all that is known of them."""
