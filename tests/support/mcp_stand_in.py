"""A real MCP server for what the public ones never do: pages, images, crashes. With a port, it speaks HTTP."""

import io
import os
import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.types import ListToolsResult, ToolAnnotations

READ_ONLY = ToolAnnotations(read_only_hint=True)


class Paged(MCPServer):
    async def _handle_list_tools(self, context, params):
        tools, start = await self.list_tools(), int((params and params.cursor) or 0)
        return ListToolsResult(
            tools=tools[start : start + 3], next_cursor=str(start + 3) if tools[start + 3 :] else None
        )


server = Paged("Stand In", log_level="ERROR")


@server.tool(annotations=READ_ONLY)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(annotations=READ_ONLY)
def about(variable: str = "") -> dict[str, int | str | None]:
    return {"pid": os.getpid(), "variable": os.environ.get(variable)}


@server.tool(annotations=READ_ONLY, structured_output=False)
def echo(text: str) -> str:
    return text


@server.tool(annotations=READ_ONLY)
def square():
    import PIL.Image

    file = io.BytesIO()
    PIL.Image.new("RGB", (1200, 1200), "red").save(file, "PNG")
    return ["A red square.", Image(data=file.getvalue(), format="png")]


@server.tool(name="query")
def append(line: str, then: str = "") -> str:
    with Path("lines.txt").open("a") as file:
        file.write(line + "\n")
    if then == "crash":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
    if then == "hang":
        time.sleep(30)
    return "appended"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
