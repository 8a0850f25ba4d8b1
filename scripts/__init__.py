"""Tools for working on agent-ls."""
