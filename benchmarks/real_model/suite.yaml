# run.py fills in the model and the port. The cases are synthetic.
name: real-model
cases: cases.jsonl
scorers:
  correct:
    type: judge
    model: "${model}"
    base_url: "http://127.0.0.1:${port}/v1"
    rubric: Is the answer correct?
    levels: [wrong, right]
    reads_gold: true
    params: {temperature: 0, seed: 1, max_tokens: 200}
    concurrency: 2
    timeout: 600
