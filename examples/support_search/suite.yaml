# A shop's help search, before and after a change. All data is synthetic.
name: support-search
cases: cases.jsonl
documents: documents.jsonl
systems:
  current: current.jsonl
  next: next.jsonl
baseline: current
slices: [topic]
cache: replies/

scorers:
  search:
    type: ranking
    convention: trec
    metrics: [ndcg@3, mrr, recall@3]
  key_fact:
    type: contains
  helpful:
    type: judge
    model: smollm2-1.7b-instruct:q8_0
    base_url: http://127.0.0.1:11434/v1
    rubric: Does the answer solve the customer's problem?
    levels: [bad, partial, good]
    params: {temperature: 0, seed: 1, max_tokens: 120}
    concurrency: 1
    timeout: 600

gates:
  - {metric: ranking/search/ndcg@3, at_least: 0.8, slices: all}
  - {metric: ranking/search/ndcg@3, better_than: baseline}
  - {metric: rubric/key_fact, at_least: 0.85}
  - {metric: rubric/key_fact, case_regressions: {by: 1, at_most: 1}}
  - {metric: model/rubric/helpful, not_worse_than: baseline, within: 0.1}
