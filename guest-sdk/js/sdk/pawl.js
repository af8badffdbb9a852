// @ts-check
// The types for writing a Pawl plugin in JavaScript. wit/plugin.wit has the rules and limits of each part.

/**
 * @typedef {"low" | "medium" | "high"} Risk
 * @typedef {{dir: string, path: string}} File A path under one of the instance's `dirs`.
 * @typedef {{method: string, path: string, body?: any, query?: Record<string, string>, headers?: Record<string, string>}} Http
 * @typedef {{rpc: string, params: any}} Rpc
 * @typedef {{status: number, headers: Record<string, string>, body: Uint8Array, json(): any}} Response
 *   `json` throws unless the status is 2xx.
 * @typedef {Http | Rpc | {create: File, contents: any} | {replace: File, contents: any} | {remove: File}} Effect
 *   `contents` is text, or a secret argument just as it was received.
 * @typedef {{action: string, resource: string, fingerprint: string, before?: any, after?: any}} Change
 *   `fingerprint` must change if the resource is replaced by another of the same name, and not otherwise.
 * @typedef {{summary: string, changes: Change[], effects: Effect[], notes?: string[], risk?: Risk, irreversible?: boolean}} Plan
 *   Whatever changes by itself goes in `notes`. Anywhere else, it makes the plan stale.
 */

/**
 * @typedef {object} Host The reads that a tool can make.
 *   A test can pass any object with the methods that its tool uses.
 * @property {any} settings
 * @property {(request: Http) => Response} http
 * @property {(request: Rpc) => any} rpc
 * @property {() => string[]} dirs
 * @property {(directory: File) => {name: string, kind: string}[]} entries
 * @property {(file: File) => {kind: string, size: bigint, modified: string, identity: string} | undefined} stat
 * @property {(file: File) => Uint8Array} read
 * @property {(milliseconds: number) => void} sleep
 */

/**
 * @typedef {object} Run An approved plan.
 * @property {Change[]} changes
 * @property {() => any} fire Sends the next effect. Returns a Response, a JSON-RPC result, or nothing for a file.
 * @property {(tool: string, args: any) => void} undoWith Names the call that reverses this one.
 */

/**
 * @typedef {object} ReadTool
 * @property {string} description
 * @property {object} [schema] The JSON Schema of its object of arguments.
 * @property {(host: Host, args: any) => any} query
 */

/**
 * @typedef {object} WriteTool
 * @property {string} description
 * @property {object} [schema]
 * @property {Risk} risk
 * @property {boolean} [reversible]
 * @property {number} [deadlineSeconds]
 * @property {(host: Host, args: any) => any} preflight Returns what `dryRun` needs, or throws Refused or NoOp.
 * @property {(host: Host, args: any, found: any) => Plan} dryRun
 * @property {(host: Host, args: any, run: Run) => any} execute Fires the effects, checks the result, and returns it.
 */

/**
 * @typedef {object} Plugin
 * @property {Record<string, ReadTool | WriteTool>} tools
 * @property {string[]} [routes] Each is `GET /things/*`, or a JSON-RPC method.
 * @property {string} [auth] `bearer`, `basic`, or the name of a header.
 * @property {object} [settingsSchema]
 */

/** An argument is wrong in a way that its schema cannot say. */
export class Invalid extends Error {}
/** A guard has tripped, or the host does not allow this. No one is prompted. */
export class Refused extends Error {}
/** The backend is down, or its reply was lost. After an effect, this makes the outcome unknown. */
export class Unavailable extends Error {}
/** The backend returned an error, or the tool itself failed. */
export class Failed extends Error {}

/** Thrown from `preflight` when the target is already as asked. */
export class NoOp extends Error {
  /** @param {string} message @param {any} output */
  constructor(message, output) {
    super(message);
    this.output = output;
  }
}
