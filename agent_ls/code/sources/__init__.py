"""The sources of answers, from the best to the last: language servers, jedi, and spelling."""
