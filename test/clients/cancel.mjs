// Starts a command with the TypeScript SDK's client, and cancels the call at the first line of stdin.
// It stays connected until the end of stdin, so that only the notification can cancel the command.
//
//	node cancel.mjs URL COMMAND...
import { once } from "node:events";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, ...command] = process.argv.slice(2);
const client = new Client({ name: "cancel", version: "1" });
const fetchWithoutAbort = (input, init) => fetch(input, { ...init, signal: undefined });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch: fetchWithoutAbort }));
const controller = new AbortController();
const request = { name: "shell_execute", arguments: { command, timeout: 300 } };
client.callTool(request, { signal: controller.signal, timeout: 300_000 }).catch(() => {});
await once(process.stdin, "data");
controller.abort();
await once(process.stdin, "end");
await client.close();
