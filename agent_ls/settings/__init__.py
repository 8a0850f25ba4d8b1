"""Loads the settings from all their sources. `fields.py` lists them."""

from agent_ls.settings.config_file import remember_setting
from agent_ls.settings.fields import SLUG, Settings, flag_name
from agent_ls.settings.loading import load_settings
from agent_ls.settings.mcp_servers import McpServer
from agent_ls.settings.values import database_path, is_local_model, read_user_text

__all__ = [
    "SLUG",
    "McpServer",
    "Settings",
    "database_path",
    "flag_name",
    "is_local_model",
    "load_settings",
    "read_user_text",
    "remember_setting",
]
