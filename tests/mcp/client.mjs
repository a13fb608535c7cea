// @ts-check
// Delegates a task through the MCP project's own client, and prints what came back. Run by tests/e2e/mcp.rs.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command = "", check = ""] = process.argv.slice(2);
const env = /** @type {Record<string, string>} */ (process.env);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env }));

const { tools } = await client.listTools();
const task = { task: "Find the answer", checks: [check], no_review: true };
const started = await client.callTool({ name: "delegate", arguments: task });
const run = /** @type {{ run: string }} */ (started.structuredContent);
const ended = await client.callTool({ name: "wait", arguments: run });
const report = await client.callTool({ name: "report", arguments: run });
await client.close();

console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result: ended.structuredContent, report }));
