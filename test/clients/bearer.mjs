// Lists the tools and runs a command with the TypeScript SDK's client, which
// checks each result against its tool's output schema.
//
//	node bearer.mjs URL TOKEN COMMAND...
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, token, ...command] = process.argv.slice(2);
const client = new Client({ name: "bearer", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
const { tools } = await client.listTools();
const result = await client.callTool({ name: "shell_execute", arguments: { command } });
console.log(JSON.stringify({ tools, ...result }));
await client.close();
