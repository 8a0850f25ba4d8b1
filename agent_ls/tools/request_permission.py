from agent_ls.permissions.needs import Category
from agent_ls.protocol.base import Scope
from agent_ls.tools.base import Tool


class RequestPermission(Tool):
    """Ask ahead whether you may call a tool. target is its path or command; fallback is what you do on a no."""

    name = "request_permission"
    category = Category.FILESYSTEM_READ
    call_kind = "think"

    tool: str
    target: str
    reason: str
    fallback: str = ""
    scope: Scope = "call"

    @property
    def subject(self) -> str:
        return f"{self.tool} {self.target}"
