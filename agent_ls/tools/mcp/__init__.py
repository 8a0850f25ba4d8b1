"""MCP servers, through the official SDK. That is slow to import, so only starting a server does it.

A `Server` lasts as long as agent-ls, and opens a new `Connection` over a new `Transport` whenever it has to.
"""
