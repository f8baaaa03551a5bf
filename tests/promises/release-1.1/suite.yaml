name: kept
cases: cases.jsonl
store: store
baseline: v1
slices: [topic]
scorers:
  search: {type: ranking, metrics: [mrr], exclude: seen.csv}
  fact: {type: contains}
  people: {type: labels, rubric: Does it help?, levels: [bad, fair, good]}
  helpful: {type: judge, model: tiny, base_url: "http://127.0.0.1:46477/v1", rubric: Does it help?, levels: [bad, fair, good], corrected_by: people}
  agree: {type: agreement, a: helpful, b: people}
  grounded: {type: claims, model: tiny, base_url: "http://127.0.0.1:46477/v1"}
  near: {type: similarity, model: tiny, base_url: "http://127.0.0.1:46477/v1"}
  better: {type: pairwise, model: tiny, base_url: "http://127.0.0.1:46477/v1", rubric: Which helps more?}
gates:
  - {held_out: {max_evaluations: 9}}
  - {metric: model/rubric/helpful, not_worse_than: baseline, within: 0}
