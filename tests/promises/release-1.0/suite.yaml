name: kept
cases: cases.jsonl
documents: documents.jsonl
store: store
baseline: v1
slices: [topic]
scorers:
  search: {type: ranking, metrics: [ndcg@2]}
  fact: {type: contains}
  helpful: {type: judge, model: tiny, base_url: "http://127.0.0.1:43161/v1", rubric: Does it help?, levels: [bad, fair, good]}
gates:
  - {held_out: {max_evaluations: 9}}
  - {metric: model/rubric/helpful, not_worse_than: baseline, within: 0}
