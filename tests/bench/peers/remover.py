"""The least MCP server that can sit behind Hangar: its one tool removes a file, durably, as `secrets_remove` does."""

import json
import os
import sys

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def result(method, params):
    if method == "initialize":
        info = {"name": "remover", "version": "0"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if method == "tools/list":
        return {"tools": [{"name": "remove", "description": "Removes a file.", "inputSchema": SCHEMA}]}
    if method == "tools/call":
        path = params["arguments"]["path"]
        os.unlink(path)
        directory = os.open(os.path.dirname(path), os.O_RDONLY)
        os.fsync(directory)
        os.close(directory)
        return {"content": [{"type": "text", "text": "removed"}]}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = {
            "jsonrpc": "2.0",
            "id": request["id"],
            "result": result(request["method"], request.get("params")),
        }
        print(json.dumps(reply), flush=True)
