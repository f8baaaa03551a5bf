prompts: ['Say {{word}}', '{{word}} ${HOME}']
providers: [{id: echo, label: plain}, {id: 'file://flaky.js', label: flaky}]
tests:
  - vars: {word: tea}
    metadata: {topic: drink}
    assert: [{type: contains, value: Say, metric: polite}, {type: contains, value: tea}]
  - vars: {word: rice}
    assert: [{type: contains, value: Say, metric: polite}]
  - vars: {word: rice}
    assert: [{type: equals, value: never}]
