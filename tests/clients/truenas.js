// Drives the TrueNAS simulator with the vendor's client, and prints what that client made of it.
// Usage: node truenas.js HOST:PORT USERNAME:KEY

import { createTrueNasClient } from "@truenas/api-client";
import { filter, firstValueFrom as first, lastValueFrom as last } from "rxjs";
import { WebSocket } from "ws";

// Node 20 has none of its own.
globalThis.WebSocket = WebSocket;

// The client reconnects without end.
setTimeout(() => {
  console.error("the client is stuck");
  process.exit(1);
}, 60_000);

const [host, credential] = process.argv.slice(2);
const [username, key] = credential.split(":");
const client = await createTrueNasClient({ uuid: "simulator", hostnames: [host], enabled: true });
const { api, authenticator, connection } = client;
await first(connection.opened.pipe(filter(Boolean)));
await first(connection.ws$.pipe(filter(Boolean)));

const call = (method, ...params) => first(api.call(method, params));
const logIn = (key) => first(authenticator.loginWithApiKey({ username, key }));

const seen = { api: client.version.version };
seen.badKey = await logIn("9-WrongKey").catch((error) => error.code);
seen.login = (await logIn(key)).response_type;
seen.hostname = (await call("system.info")).hostname;
seen.pool = (await first(api.queryOne("pool.query", [["name", "=", "tank"]]))).status;

await call("pool.dataset.create", { name: "tank/new", type: "FILESYSTEM" });
seen.datasets = await first(api.queryCount("pool.dataset.query"));
await call("pool.snapshot.create", { dataset: "tank/new", name: "first" });
seen.deleted = await call("pool.snapshot.delete", "tank/data@old");
seen.held = await call("pool.snapshot.delete", "tank/data@monday").catch((error) => error.message);
seen.snapshots = (await first(api.query("pool.snapshot.query", [], { order_by: ["id"] }))).map((row) => row.id);

const job = await first(api.callAndGetJobId("service.control", ["RESTART", "cifs"]));
seen.restart = (await last(api.trackJob(job))).state;

client.close();
process.stdout.write(JSON.stringify(seen), () => process.exit(0));
