"""Lets tests/e2e/sdk_clients.rs call tools through the official Python SDK.

usage: python3 relay.py legacy|auto SERVER_COMMAND...

It speaks the same lines as relay.js.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import RequestTimeoutError


def wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def say(value):
    print(json.dumps(value), flush=True)


async def relay(mode, command, *args):
    server = StdioServerParameters(command=command, args=list(args))
    async with Client(server, mode=mode) as client:
        listed = wire(await client.list_tools())
        say({"revision": client.protocol_version, "tools": listed["tools"]})
        while line := await asyncio.to_thread(sys.stdin.readline):
            call = json.loads(line)
            try:
                result = await client.call_tool(call["name"], call["arguments"], call["seconds"])
            except RequestTimeoutError:
                say(None)
            else:
                say(wire(result))


asyncio.run(relay(*sys.argv[1:]))
