prompts: ['Say {{word}}']
providers: [echo]
defaultTest: {options: {provider: 'file://flaky.js'}}
tests:
  - vars: {word: tea}
    assert: [{type: contains, value: Say, metric: polite}, {type: llm-rubric, value: Is kind, metric: kind}]
  - vars: {word: rice}
    assert: [{type: contains, value: Say, metric: polite}, {type: llm-rubric, value: Is kind, metric: kind}]
  - vars: {word: milk}
