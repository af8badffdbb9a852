// Runs the official conformance suite, which cannot send a token, through a proxy that adds one.
//
// usage: node conformance.js SERVER_ORIGIN TOKEN REVISION

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";

const [origin, token, revision] = process.argv.slice(2);
const proxy = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "authorization", `Bearer ${token}`];
  const forwarded = request(origin, { path: incoming.url, method: incoming.method, headers }, (reply) => {
    outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
    pipeline(reply, outgoing, () => {});
  });
  forwarded.on("error", () => outgoing.destroy());
  incoming.pipe(forwarded);
}).listen(0, "127.0.0.1");
await once(proxy, "listening");

const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
const expected = `${import.meta.dirname}/conformance-${revision}.yml`;
const args = ["server", "--url", url, "--requirements", revision, "--expected-failures", expected];
const [code] = await once(spawn("conformance", args, { stdio: "inherit" }), "exit");
process.exit(code ?? 1);
