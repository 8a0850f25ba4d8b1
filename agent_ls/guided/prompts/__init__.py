"""What the guided steps say to the model, as text files."""

from agent_ls.agent import prompts


def prompt(name: str) -> str:
    return prompts.prompt(name, __name__)
