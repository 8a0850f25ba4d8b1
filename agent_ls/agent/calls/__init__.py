"""A tool call goes through the stages parse, propose, decide, checkpoint, do and report. Start at `stages.py`."""
