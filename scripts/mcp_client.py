"""The official Python client calls our server. See check-mcp."""

import asyncio
import sys

from mcp import Client, StdioServerParameters, stdio_client


async def main(probe, url):
    for mode in ["legacy", "auto"]:
        async with Client(stdio_client(StdioServerParameters(command=probe, args=["mcp"])), mode=mode) as client:
            assert "multiply" in [tool.name for tool in (await client.list_tools()).tools]
            assert (await client.call_tool("multiply", {"a": 6, "b": "7"})).structured_content == {"product": 42}
            assert (await client.call_tool("guarded", {"path": "never-written"})).is_error
            print(f"Python client over stdio, {client.protocol_version}: ok")
        async with Client(url, mode=mode) as client:
            assert (await client.call_tool("test_image_content", {})).content[0].type == "image"
            print(f"Python client over HTTP, {client.protocol_version}: ok")


asyncio.run(main(*sys.argv[1:]))
