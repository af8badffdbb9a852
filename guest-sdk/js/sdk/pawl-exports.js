// @ts-check
// Implements the exports of wit/plugin.wit with the tools in plugin.js.

// @ts-expect-error: jco provides the host's interfaces.
import { Approved } from "pawl:plugin/effects@0.1.0";
// @ts-expect-error: as above.
import * as files from "pawl:plugin/files@0.1.0";
// @ts-expect-error: as above.
import * as net from "pawl:plugin/net@0.1.0";
// @ts-expect-error: as above.
import { sleep } from "pawl:plugin/runtime@0.1.0";
import { Failed, Invalid, NoOp, Refused, Unavailable } from "./pawl.js";
import plugin from "./plugin.js";

/** @typedef {{tool: string, arguments: string, settings: string}} Call */
/** @typedef {{tag: string, val?: any}} Variant */

/** @type {Record<string, any>} */
const tools = plugin.tools;
/** @type {Record<string, typeof Failed>} */
const ERRORS = { invalid: Invalid, denied: Refused, unavailable: Unavailable, failed: Failed };

/** @param {(argument: any) => any} call @param {any} argument */
function callImport(call, argument) {
  try {
    return call(argument);
  } catch (/** @type {any} */ error) {
    throw error.payload ? new ERRORS[error.payload.tag](error.payload.val) : error;
  }
}

/** @param {Call} call @param {(tool: any, host: import("./pawl.js").Host, args: any) => any} phase */
function exported(call, phase) {
  try {
    return phase(tools[call.tool], host(call), JSON.parse(call.arguments));
  } catch (/** @type {any} */ error) {
    const tag = Object.keys(ERRORS).find((tag) => error instanceof ERRORS[tag]);
    if (tag) throw { tag, val: error.message };
    // Anything else is a crash, and must trap so that the host does not treat it as a reported failure.
    console.error(`${error}\n${error?.stack ?? ""}`);
    throw error instanceof Error ? error : new Error(String(error));
  }
}

/** @param {import("./pawl.js").Http} request */
function httpRequest({ method, path, body, query = {}, headers = {} }) {
  const pairs = { query: Object.entries(query), headers: Object.entries(headers) };
  return { method: method.toLowerCase(), path, ...pairs, body: JSON.stringify(body) };
}

/** @param {import("./pawl.js").Rpc} request */
const rpcRequest = ({ rpc, params }) => ({ method: rpc, params: JSON.stringify(params) });

/** @param {{status: number, headers: [string, string][], body: Uint8Array}} response */
function httpResponse({ status, headers, body }) {
  const json = () => {
    if (status < 200 || status >= 300) throw new (status >= 500 ? Unavailable : Failed)(`the backend answered ${status}`);
    return JSON.parse(new TextDecoder().decode(body) || "null");
  };
  return { status, headers: Object.fromEntries(headers), body, json };
}

/** @param {Variant} response */
function rpcResult({ tag, val }) {
  if (tag === "failure") throw new Failed(`the backend said no: ${val}`);
  return JSON.parse(val);
}

/** @param {import("./pawl.js").Effect} planned @returns {Variant} */
function effect(planned) {
  if ("method" in planned) return { tag: "http", val: httpRequest(planned) };
  if ("rpc" in planned) return { tag: "rpc", val: rpcRequest(planned) };
  if ("remove" in planned) return { tag: "remove-file", val: planned.remove };
  const given = planned.contents;
  const contents = typeof given === "string" ? { tag: "text", val: given } : { tag: "secret", val: given.$secret };
  if ("create" in planned) return { tag: "create-file", val: { file: planned.create, contents } };
  return { tag: "replace-file", val: { file: planned.replace, contents } };
}

/** @param {Call} call @returns {import("./pawl.js").Host} */
const host = (call) => ({
  settings: JSON.parse(call.settings),
  http: (request) => httpResponse(callImport(net.http, httpRequest(request))),
  rpc: (request) => rpcResult(callImport(net.rpc, rpcRequest(request))),
  dirs: files.dirs,
  entries: (directory) => callImport(files.entries, directory),
  stat: (file) => callImport(files.stat, file),
  read: (file) => callImport(files.read, file),
  sleep,
});

export function describe() {
  const { routes = [], auth = "none", settingsSchema } = plugin;
  return {
    tools: Object.entries(tools).map(([name, { description, schema, query, risk, reversible, deadlineSeconds }]) => ({
      name,
      description,
      inputSchema: JSON.stringify({ type: "object", ...schema }),
      write: query ? undefined : { risk, reversible: Boolean(reversible), deadlineSeconds },
    })),
    settingsSchema: JSON.stringify(settingsSchema),
    auth: ["none", "bearer", "basic"].includes(auth) ? { tag: auth } : { tag: "header", val: auth },
    reads: routes.map((route) => {
      const [method, path] = route.split(" ");
      return path ? { tag: "http", val: { method: method.toLowerCase(), path } } : { tag: "rpc", val: method };
    }),
  };
}

/** @param {Call} call */
export const query = (call) => exported(call, (tool, host, args) => JSON.stringify(tool.query(host, args) ?? null));

/** What `preflight` found. The host runs `dry-run` just after it, in the same instance. @type {any} */
let found;

/** @param {Call} call */
export const preflight = (call) =>
  exported(call, (tool, host, args) => {
    try {
      found = tool.preflight(host, args);
      return { tag: "proceed" };
    } catch (error) {
      if (error instanceof Refused) return { tag: "refuse", val: error.message };
      if (!(error instanceof NoOp)) throw error;
      return { tag: "no-op", val: { message: error.message, output: JSON.stringify(error.output ?? null) } };
    }
  });

/** @param {Call} call */
export const dryRun = (call) =>
  exported(call, (tool, host, args) => {
    /** @type {import("./pawl.js").Plan} */
    const { summary, changes, effects, notes = [], risk, irreversible = false } = tool.dryRun(host, args, found);
    const asJson = changes.map((it) => ({ ...it, before: JSON.stringify(it.before), after: JSON.stringify(it.after) }));
    return { summary, changes: asJson, effects: effects.map(effect), notes, risk, irreversible };
  });

/** @param {Call} call @param {any[]} changes @param {any[]} approved */
export const execute = (call, changes, approved) =>
  exported(call, (tool, host, args) => {
    let inverse;
    /** @type {import("./pawl.js").Run} */
    const run = {
      changes: changes.map((it) => ({ ...it, before: JSON.parse(it.before ?? "null"), after: JSON.parse(it.after ?? "null") })),
      fire() {
        const { tag, val } = callImport(Approved.fire, approved.shift());
        if (tag === "http") return httpResponse(val);
        if (tag === "rpc") return rpcResult(val);
        if (val.tag === "err") throw new Failed(val.val);
      },
      undoWith: (tool, args) => void (inverse = { tool, arguments: JSON.stringify(args) }),
    };
    const output = JSON.stringify(tool.execute(host, args, run) ?? null);
    return { output, inverse };
  });
