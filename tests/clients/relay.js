// Lets tests/e2e/sdk_clients.rs call tools through the official TypeScript SDKs.
//
// usage: node relay.js sdk|legacy|auto SERVER_COMMAND...
//        node relay.js sdk|legacy|auto URL TOKEN
//
// Prints {revision, tools}. Then each line {name, arguments, seconds} on stdin is answered with the
// call's result, or null if it timed out. Anything that the SDK rejects ends the process.

import { createInterface } from "node:readline";

const identity = { name: "relay", version: "0" };

function reach({ command, args }, Stdio, Http) {
  if (!command.startsWith("http://")) return new Stdio({ command, args });
  return new Http(new URL(command), { requestInit: { headers: { authorization: `Bearer ${args[0]}` } } });
}

// @modelcontextprotocol/sdk 1.x
async function connectSdk(server) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const { ErrorCode } = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(identity);
  const transport = reach(server, StdioClientTransport, StreamableHTTPClientTransport);
  // This SDK tells only its transport which revision was agreed.
  let revision;
  const tell = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    revision = agreed;
    tell?.(agreed);
  };
  await client.connect(transport);
  const call = (params, options) => client.callTool(params, undefined, options);
  return { client, revision, call, timeoutCode: ErrorCode.RequestTimeout };
}

// @modelcontextprotocol/client 2.x
async function connectClient(server, mode) {
  const { Client, SdkErrorCode, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(identity, { versionNegotiation: { mode } });
  await client.connect(reach(server, StdioClientTransport, StreamableHTTPClientTransport));
  const revision = client.getNegotiatedProtocolVersion();
  const call = (params, options) => client.callTool(params, options);
  return { client, revision, call, timeoutCode: SdkErrorCode.RequestTimeout };
}

const [mode, command, ...args] = process.argv.slice(2);
const connect = mode === "sdk" ? connectSdk : connectClient;
const { client, revision, call, timeoutCode } = await connect({ command, args }, mode);

// Listing is also what makes an SDK validate results against the output schemas.
const { tools } = await client.listTools();
console.log(JSON.stringify({ revision, tools }));

for await (const line of createInterface({ input: process.stdin })) {
  const { seconds, ...params } = JSON.parse(line);
  const result = await call(params, { timeout: seconds * 1000 }).catch((error) => {
    if (error.code !== timeoutCode) throw error;
    return null;
  });
  console.log(JSON.stringify(result));
}
await client.close();
