"""The routes that we ship."""
