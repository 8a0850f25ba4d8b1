"""Open conversations: their turns, their subscribers, and the runs that they give to the loop."""
