"""The loop, one call, the history and its compaction. Start at `run.py` and `loop.py`."""
