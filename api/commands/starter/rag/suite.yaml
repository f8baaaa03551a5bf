# The data beside this file is synthetic: the help pages of a made-up bike shop, and two versions of its assistant.
# The judges call OpenAI with OPENAI_API_KEY. For another server, set OPENAI_BASE_URL, or give each a `base_url`.
name: rag

cases: cases.jsonl          # id, input, and the gold: `expected` and `relevance`
systems:                    # id, and what each system gave: `text`, `contexts` and `ranking`
  current: current.jsonl
  next: next.jsonl
baseline: current

scorers:
  retrieval: {type: ranking, convention: trec, metrics: [ndcg@3, recall@3]}

  grounded:                 # splits each answer into claims, and checks them against its contexts
    type: claims
    model: &model gpt-5-mini
    metrics: [faithfulness] # also: precision, recall, context_recall

  preferred:                # holds each answer against the baseline's, in both orders
    type: pairwise
    model: *model
    rubric: Which answer would the customer rather get? A true answer beats a pleasant one.

  correct:
    type: judge
    model: *model
    reads_gold: true
    rubric: Does the answer say what the reference says? Other wording and further true details are fine.
    levels:
      wrong: It contradicts the reference, or leaves out its main point.
      partly: It has the main point, but a condition or a figure is missing.
      right: It says all that the reference says.

  relevant:
    type: judge
    model: *model
    rubric: Does the answer deal with what was asked? Do not judge whether it is true.
    levels:
      off_topic: It is about something else, or avoids the question.
      partly: It answers a part of the question, or buries the answer.
      on_topic: It answers the question directly.

gates:                      # `scoregate check suite.yaml` lists the metrics' names
  - {metric: ranking/retrieval/recall@3, at_least: 0.9}
  - {metric: model/claims/grounded/all_supported, at_least: 0.8}
  # An answer with no claims is left out of the line above, so "I don't know" to everything would pass it.
  - {metric: model/claims/grounded/has_claims, at_least: 0.8}
  - {metric: model/rubric/correct, not_worse_than: baseline, within: 0.1}
  # With a few hundred cases of your own, ask for `better_than: baseline`.
  - {metric: model/pairwise/preferred/win_rate, not_worse_than: baseline, within: 0.05}
