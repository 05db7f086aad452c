"""An MCP server with one tool, named after its transport, which tells what header it was called with."""

import sys

from mcp.server.fastmcp import Context, FastMCP

transport, port = sys.argv[1], int(sys.argv[2])
server = FastMCP(transport, host="0.0.0.0", port=port)


@server.tool(name="ask_" + transport.replace("-", "_"))
def ask(word: str, context: Context) -> str:
    """Answers a word."""
    request = context.request_context.request
    return f"{transport} heard {word} from {request.headers.get('x-caller') if request else 'stdin'}"


server.run(transport)
