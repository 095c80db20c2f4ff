"""The HTTP door: the patch protocol, for any tool-calling client. It needs the `serve` extra."""
