"""Routes from elsewhere: Python files, urirun nodes and registries, and MCP servers."""
