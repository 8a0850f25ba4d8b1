"""Reads the instructions, skills and commands that users have written, for this agent or for another."""
