// The same conversation, from Vercel's AI SDK with a mock model: as messages, and as both of its streams.
import { writeFileSync } from "node:fs";
import * as ai from "ai";
import * as ai4 from "ai4";
import { z } from "zod";

const [ASK, THOUGHT, FOUND, FAULT] = ["Refund me.", "Look first.", "order 7", "card expired"];
const PIECES = ["Your card ", "has expired."];
const CALLS = [["c1", "find", { user: "ann" }], ["c2", "refund", { order: 7, amount: 30 }]];
const any = z.object({}).passthrough();

function model(specificationVersion, steps) {
  const doStream = async () => ({ stream: ai.simulateReadableStream({ chunks: steps.shift() }), rawCall: {} });
  return { specificationVersion, provider: "mock", modelId: "mock", supportedUrls: {}, doStream };
}

function current() {
  const finish = (unified) => ({ type: "finish", finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} } });
  const said = (kind, pieces) => [
    { type: `${kind}-start`, id: kind },
    ...pieces.map((delta) => ({ type: `${kind}-delta`, id: kind, delta })),
    { type: `${kind}-end`, id: kind },
  ];
  const steps = CALLS.map(([toolCallId, toolName, input]) => [
    { type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) },
    finish("tool-calls"),
  ]);
  steps[0].unshift(...said("reasoning", [THOUGHT]), ...said("text", ["One moment."]));
  const tools = {
    find: { inputSchema: any, execute: async () => FOUND },
    refund: { inputSchema: any, execute: async () => Promise.reject(new Error(FAULT)) },
  };
  const answering = model("v3", [...steps, [...said("text", PIECES), finish("stop")]]);
  return ai.streamText({ model: answering, prompt: ASK, tools, stopWhen: ai.stepCountIs(3) });
}

function fourth() {
  const finish = (finishReason) => ({ type: "finish", finishReason, usage: { promptTokens: 1, completionTokens: 1 } });
  const steps = CALLS.map(([toolCallId, toolName, args]) => [
    { type: "tool-call", toolCallType: "function", toolCallId, toolName, args: JSON.stringify(args) },
    finish("tool-calls"),
  ]);
  const tools = { find: { parameters: any, execute: async () => FOUND }, refund: { parameters: any, execute: async () => FAULT } };
  const text = PIECES.map((textDelta) => ({ type: "text-delta", textDelta }));
  return ai4.streamText({ model: model("v1", [...steps, [...text, finish("stop")]]), prompt: ASK, tools, maxSteps: 3 });
}

const [now, then, user] = [current(), fourth(), { role: "user", content: ASK }];
let shown;
const options = { onError: (error) => error.message ?? error, onFinish: ({ messages }) => (shown = messages) };
writeFileSync("vercel-6.stream", await now.toUIMessageStreamResponse(options).text());
writeFileSync("vercel-4.stream", await then.toDataStreamResponse().text());
const responseMessages = (await then.response).messages;
const forms = {
  vercel_6_model: [user, ...(await now.response).messages],
  vercel_6_ui: [{ role: "user", parts: [{ type: "text", text: ASK }] }, ...shown],
  vercel_4_model: [user, ...responseMessages],
  vercel_4_ui: ai4.appendResponseMessages({ messages: [user], responseMessages }),
};
writeFileSync("vercel.jsonl", Object.entries(forms).map(([id, messages]) => JSON.stringify({ id, messages }) + "\n").join(""));
