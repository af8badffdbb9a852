// A scripted model on loopback, which speaks the APIs of Anthropic, OpenAI and Google.
//
// It calls the tool named in its first argument, with the JSON in its second, and then `pawl_continue` with the latest
// token for as long as the plan is open. It prints lines of JSON: its URL, each call, the last result, and whether
// a request holds the text in its third argument.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const [first, input, sought] = [process.argv[2], JSON.parse(process.argv[3]), process.argv[4]];
const print = (line) => console.log(JSON.stringify(line));
let sequence = 0;

/** The next call, given the text of the results so far. Without one, the model ends its turn. */
function decide(results) {
  if (results.length === 0) return { tool: first, input };
  const token = results.at(-1).replaceAll("\\", "").match(/"token":\s*"([^"]+)"/)?.[1];
  if (token) return { tool: "pawl_continue", input: { token } };
  print({ result: results.at(-1) });
}

/** The call under the client's name for its tool. A client's side requests offer no tools, and get none. */
function choose(offered, results) {
  const call = offered.length > 0 && decide(results.map((it) => JSON.stringify(it)));
  if (!call) return;
  const found = offered.find(({ name }) => name.endsWith(call.tool));
  print(found ? { call: call.tool } : { missing: call.tool, offered: offered.map(({ name }) => name) });
  return found && { ...found, input: call.input, id: `call_${++sequence}` };
}

function anthropic({ tools = [], messages, model }) {
  const blocks = messages.flatMap(({ content }) => content);
  const results = blocks.filter((it) => it.type === "tool_result" && it.tool_use_id !== "search");
  // Claude Code may leave MCP tools out until the model searches for them.
  const searches = tools.some((it) => it.name === "ToolSearch") && !blocks.some((it) => it.id === "search");
  if (searches) print({ call: "ToolSearch" });
  const query = `select:mcp__pawl__${first},mcp__pawl__pawl_continue`;
  const call = searches ? { id: "search", name: "ToolSearch", input: { query } } : choose(tools, results);
  const usage = { input_tokens: 1, output_tokens: 1 };
  const [block, delta] = call
    ? [
        { type: "tool_use", id: call.id, name: call.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: "Done." },
      ];
  return [
    { type: "message_start", message: { id: `msg_${++sequence}`, role: "assistant", model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function openai({ tools = [], input }) {
  const offered = tools.flatMap((it) => it.tools?.map(({ name }) => ({ name, namespace: it.name })) ?? it);
  const results = input.filter((it) => it.type === "function_call_output");
  const call = choose(offered.filter((it) => it.name), results);
  const { id, name, namespace } = call ?? {};
  const item = call
    ? { type: "function_call", call_id: id, name, namespace, arguments: JSON.stringify(call.input) }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  const response = { id: `resp_${++sequence}` };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item },
    { type: "response.completed", response },
  ];
}

function google({ tools = [], contents }) {
  const results = contents.flatMap(({ parts }) => parts).filter((it) => it.functionResponse);
  const call = choose(tools.flatMap((it) => it.functionDeclarations ?? []), results);
  const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "Done." };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

const apis = { "/messages": anthropic, "/responses": openai, ":streamGenerateContent": google };
const server = createServer(async (request, response) => {
  const [body, path] = [await text(request), request.url.split("?")[0]];
  const api = Object.entries(apis).find(([ending]) => path.endsWith(ending))?.[1];
  if (!api || !body) return response.writeHead(404).end();
  if (body.includes(sought)) print({ saw: sought });
  const event = (it) => `${it.type ? `event: ${it.type}\n` : ""}data: ${JSON.stringify(it)}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" }).end(api(JSON.parse(body)).map(event).join(""));
});
server.listen(0, "127.0.0.1", () => print({ url: `http://127.0.0.1:${server.address().port}` }));
// Its stdin closes however the test ends.
process.stdin.on("end", () => process.exit()).resume();
