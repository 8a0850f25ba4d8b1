"""Gives the guided style what it needs from a model on a server, out of whatever that server offers."""

from agent_ls.models.endpoint import Endpoint
from agent_ls.models.remote.decoding.constraining import GrammarServer, SchemaServer
from agent_ls.models.remote.decoding.continuing import ChatServer, Continuer, LlamaServer, OllamaServer, Server


def continuers(server: Server, endpoint: Endpoint) -> list[Continuer]:
    """Lists the ways to try, the best first. The hosted APIs have none, and no small models either."""
    if endpoint.provider.api == "ollama":
        return [OllamaServer(server, endpoint.url)]
    if endpoint.provider.text_calls:
        in_a_chat = [way(server, endpoint.url) for way in (ChatServer, GrammarServer, SchemaServer)]
        return [LlamaServer(server, endpoint.url.removesuffix("/v1")), *in_a_chat]
    return []
