name: javascript-scorer
cases: cases.jsonl

scorers:
  brevity:
    type: external
    command: [node, brevity.mjs]
    version: "1"
    show: [max_words]

gates:
  - {metric: rubric/brevity, at_least: 0.8}
