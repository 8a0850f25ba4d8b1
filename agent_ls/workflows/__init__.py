"""Longer work. Each workflow is a few ordinary turns of the loop, behind the one gate."""
