"""Confines commands with bubblewrap, and observes what they run into. Start at `sandbox.py`."""
