// Echoes, but fails on rice. As a grader, it gives 0.75.
module.exports = class {
  id() { return 'flaky'; }
  async callApi(prompt) {
    if (prompt.includes('rice')) return {error: 'the provider is down'};
    return {output: prompt.includes('Is kind') ? '{"pass": true, "score": 0.75, "reason": "Kind."}' : prompt};
  }
};
