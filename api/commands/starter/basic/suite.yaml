# The data beside this file is synthetic. Put your own in its place: JSON Lines, CSV, xlsx and TREC files all work.
name: starter

cases: cases.jsonl          # id, input, and the gold: `expected` and `relevance`
systems:                    # id, and what each system gave: `text` and `ranking`
  current: current.jsonl
  next: next.jsonl
baseline: current           # or a name kept by `scoregate baseline record RUN NAME`
slices: [topic]

scorers:
  search: {type: ranking, convention: trec, metrics: [ndcg@3, mrr]}
  answer: {type: contains}
  # A judge needs OPENAI_API_KEY, or the `base_url` of a local server:
  # helpful: {type: judge, model: gpt-5-mini, rubric: Does it answer the question?, levels: [bad, partial, good]}

gates:                      # `scoregate check suite.yaml` lists the metrics' names
  - {metric: ranking/search/ndcg@3, at_least: 0.7, slices: all}
  - {metric: rubric/answer, not_worse_than: baseline, within: 0.05}
  - {metric: coverage, at_least: 1}
