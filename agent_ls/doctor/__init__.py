"""`agent-ls doctor` says what works, what does not, and what to do about it. It changes nothing."""

from collections.abc import Mapping
from typing import Any

from agent_ls.doctor.keys import check_keys, key_values
from agent_ls.doctor.llama import check_llama
from agent_ls.doctor.mcp import check_mcp_servers
from agent_ls.doctor.model import check_model, may_run_locally
from agent_ls.doctor.report import Report
from agent_ls.doctor.sandbox import check_sandbox
from agent_ls.doctor.settings import check_settings, usable_settings
from agent_ls.doctor.state import check_state
from agent_ls.store.home import Home


def run_doctor(flags: Mapping[str, Any]) -> int:
    """Prints the report, and returns the exit code."""
    home = Home.locate()
    settings = usable_settings(flags)
    report = Report(secrets=key_values(settings))
    report.section("Settings", check_settings(flags, home))
    report.section("Model", check_model(settings, flags, home))
    report.section("llama.cpp", check_llama(home.wheels, is_needed=may_run_locally(settings)))
    report.section("Keys", check_keys(settings))
    if settings and settings.mcp_servers:
        report.section("MCP servers", check_mcp_servers(settings))
    report.section("Sandbox", check_sandbox(home, is_needed=bool(settings and settings.sandbox)))
    report.section("Stored state", check_state(home))
    return report.finish()
