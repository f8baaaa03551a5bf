name: second
cases: cases.jsonl
store: store
systems: {app: new.jsonl}
baseline: v1
scorers:
  amount: {type: number, which: last}
  same: {type: exact}
  search: {type: ranking, convention: trec, metrics: [mrr]}
gates:
  - {metric: rubric/same, not_worse_than: baseline, within: 0}
  - {metric: rubric/amount, at_least: 0.92}
  - {metric: ranking/search/mrr, at_least: 0.9}
  - {metric: acceptance_coverage, not_worse_than: baseline, within: 0}
