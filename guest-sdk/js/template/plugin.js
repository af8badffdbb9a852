// @ts-check
// Notes, kept one to a file. Build it with `pawl plugin build`, and test it with `npm test`.

import { Refused } from "./pawl.js";

/** @type {import("./pawl.js").ReadTool} */
export const list = {
  description: "Lists the notes.",
  query: (host) => host.entries({ dir: "data", path: "" }).map((entry) => entry.name),
};

/** @type {import("./pawl.js").WriteTool} */
export const add = {
  description: "Adds a note. It will not overwrite one.",
  schema: { properties: { name: { type: "string" }, text: { type: "string" } }, required: ["name", "text"] },
  risk: "low",
  preflight(host, { name }) {
    const note = { dir: "data", path: name };
    if (host.stat(note)) throw new Refused("there is already a note of that name");
    return note;
  },
  dryRun: (host, { name, text }, note) => ({
    summary: `Add the note ${name}`,
    changes: [{ action: "create", resource: name, fingerprint: "absent", after: text }],
    effects: [{ create: note, contents: text }],
  }),
  execute(host, { name }, run) {
    run.fire();
    return { added: name };
  },
};

/** @type {import("./pawl.js").Plugin} */
export default { tools: { list, add } };
