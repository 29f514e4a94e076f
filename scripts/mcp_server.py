"""A server on the official Python SDK, for our client to call. See check-mcp."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("python")


@server.tool(name="math.divide")
def divide(a: int, b: int) -> float:
    """Divide two integers."""
    return a / b


server.run()
