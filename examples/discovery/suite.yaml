name: discovery
cases: cases.jsonl
documents: fleet.csv

systems:
  ranker:
    python: "ranker:rank"
    setup: "ranker:seed_history"
    show: [phase]
    about: {similarity: tf-idf cosine, stem_letters: 5, upper_bound_sds: 2}

slices: [phase]

scorers:
  discovery: {type: ranking, metrics: [hit@1, mrr, outranks], ties: id_asc}

gates:
  - {metric: ranking/discovery/hit@1, at_least: 0.85, slice: phase=cold_start}
  - {metric: ranking/discovery/hit@1, at_least: 0.85, slice: phase=post_feedback}
  - {metric: ranking/discovery/mrr, at_least: 0.9, slice: phase=cold_start}
  - {metric: ranking/discovery/mrr, at_least: 0.9, slice: phase=post_feedback}
  - {metric: ranking/discovery/outranks, at_least: 1}
