"""Each setting is declared here once. The flags, the variables, `config.toml` and the reference page follow from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from agent_ls.permissions.needs import Category
from agent_ls.protocol.base import Mode, Reasoning
from agent_ls.providers import COMPATIBLE, LOCAL, PROVIDERS
from agent_ls.settings.mcp_servers import McpServer, as_mcp_servers
from agent_ls.settings.outranking import EXECUTION, execution_in, provider_in, without_outranked
from agent_ls.settings.values import (
    CLI_BRIDGE,
    UserPath,
    as_share,
    as_word,
    as_words,
    checked_database,
    checked_exec_adapter,
    checked_provider,
    checked_url,
    is_on,
)

SLUG = r"^\w[\w.-]*$"
_Url = Annotated[str, AfterValidator(checked_url)]
_ToolName = Literal[
    "request_permission", "apply_patch", "find_definition", "find_references", "rename_symbol", "diagnostics"
]


def _setting(default: Any, group: str, metavar: str | None, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group, "metavar": metavar}, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str | None = _setting(
        None, "model", "PATH|REPO|NAME", "a GGUF file, a folder, a hub repository, or a name on the server"
    )
    provider: Annotated[str, BeforeValidator(as_word), AfterValidator(checked_provider)] | None = _setting(
        None, "model", "NAME", f"where the model runs: {', '.join([LOCAL, *PROVIDERS])}; also --adapter"
    )
    base_url: _Url | None = _setting(
        None, "model", "URL", "the provider's address; alone, an OpenAI-compatible server, whose URL ends in /v1"
    )
    api_key_env: str | None = _setting(
        None, "model", "NAME", "the variable that holds the key; else the provider's usual one"
    )
    offline: bool = _setting(False, "model", None, "use only an in-process model, and no network")
    retries: int = _setting(3, "model", "N", "how often to try again after a passing failure", ge=0, le=7)
    style: Annotated[Literal["auto", "native", "guided"], BeforeValidator(as_word)] = _setting(
        "auto", "model", "auto|native|guided", "the model's own tool calls, or steps for a small model"
    )
    reasoning: Annotated[Reasoning, BeforeValidator(as_word)] | None = _setting(
        None, "model", "off|low|medium|high", "how long the model thinks first; else off on a CPU, or its own choice"
    )
    ctx_size: int | None = _setting(None, "model", "N", "the context window, in tokens", ge=256, lt=2**31)
    temperature: float | None = _setting(None, "model", "T", "sampling temperature", ge=0, le=2)
    threads: int | None = _setting(None, "model", "N", "threads for a local model; else all cores", ge=1, le=512)
    cache_size: int = _setting(2000, "model", "MB", "disk space for what a local model has read; 0 for none", ge=0)
    unload_after: float = _setting(600, "model", "SECONDS", "free an idle local model's memory; 0 for never", ge=0)

    mode: Annotated[Mode, BeforeValidator(as_word)] = _setting(
        "manual", "permissions", "manual|edits|auto", "ask about all work, commands only, or neither"
    )
    auto: bool = _setting(False, "permissions", None, "the same as --mode auto")
    allow: Annotated[list[Category], BeforeValidator(as_words)] = _setting(
        [], "permissions", "CATEGORY", "do not ask about this category; may be repeated"
    )
    allow_shell: bool = _setting(False, "permissions", None, "offer the run_command tool")
    sandbox: bool = _setting(False, "permissions", None, "confine the commands that you approve too")
    no_sandbox: bool = _setting(
        False, "permissions", None, "run commands unconfined, also those that are not asked about"
    )
    tool: Annotated[list[_ToolName], BeforeValidator(as_words)] = _setting(
        [],
        "permissions",
        "NAME",
        "offer request_permission, apply_patch, or a code tool to a local model; may be repeated",
    )
    allow_fetch: bool = _setting(False, "permissions", None, "offer the http_fetch tool")
    mcp_servers: Annotated[dict[str, McpServer], BeforeValidator(as_mcp_servers)] = _setting(
        {}, "permissions", "F", "a JSON file with the MCP servers whose tools to offer"
    )
    no_fs_write: bool = _setting(
        False, "permissions", None, "remove the tools that change files, and let commands only read"
    )

    root: UserPath | None = _setting(None, "conversation", "DIR", "the workspace; else the current folder")
    project: str | None = _setting(
        None, "conversation", "SLUG", "the name that the project's grants and memory are stored under", pattern=SLUG
    )
    system: str | None = _setting(None, "conversation", "TEXT", "replace the system prompt")
    system_file: UserPath | None = _setting(None, "conversation", "F", "replace the system prompt by this file")
    max_steps: int = _setting(25, "conversation", "N", "pause a turn after this many steps", ge=1)
    resume: str | None = _setting(None, "conversation", "ID|last", "continue a stored conversation; alone, pick one")
    fork: bool = _setting(False, "conversation", None, "with --resume, continue in a copy")
    no_save: bool = _setting(False, "conversation", None, "store nothing")
    transcript: UserPath | None = _setting(None, "conversation", "F", "append a Markdown transcript to this file")
    db: Annotated[str, AfterValidator(checked_database)] | None = _setting(
        None, "conversation", "sqlite:///FILE", "the database for /save and /load"
    )
    compact_at: Annotated[float, BeforeValidator(as_share)] = _setting(
        0.7, "conversation", "SHARE", "compact when this share of the window is in use", gt=0, le=1
    )
    memory_tokens: int | None = _setting(None, "conversation", "N", "compact when the history exceeds this", ge=16)
    memory_mode: Annotated[Literal["summary", "window"], BeforeValidator(as_word)] = _setting(
        "summary", "conversation", "summary|window", "compact by summarising, or by dropping the oldest turns"
    )

    plan: bool = _setting(False, "plans", None, "treat every request as /plan")
    exec_adapter: Annotated[str, BeforeValidator(as_word), AfterValidator(checked_exec_adapter)] | None = _setting(
        None, "plans", "NAME", f"the provider that carries out a plan, or {CLI_BRIDGE}"
    )
    exec_model: str | None = _setting(None, "plans", "PATH|REPO|NAME", "the model that carries out a plan")
    exec_base_url: _Url | None = _setting(None, "plans", "URL", "that model's address")
    exec_binary: str | None = _setting(None, "plans", "PATH", f"with {CLI_BRIDGE}, the other agent's program")
    exec_arg: list[str] = _setting([], "plans", "WORD", "an argument for it, before the brief; may be repeated")

    @model_validator(mode="before")
    @classmethod
    def _auto_is_a_mode(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"mode": "auto"} | given if is_on(given.get("auto")) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.provider == COMPATIBLE and not self.base_url:
            raise ValueError("--provider openai-compat needs --base-url.")
        if self.offline and (self.allow_fetch or self.provider not in (None, LOCAL) or self.base_url):
            raise ValueError("--offline cannot go with a provider, --base-url or --allow-fetch.")
        if self.system is not None and self.system_file:
            raise ValueError("Give --system or --system-file, not both.")
        if self.fork and not self.resume:
            raise ValueError("--fork needs --resume.")
        return self

    @model_validator(mode="after")
    def _execution_is_consistent(self) -> Self:
        if (self.exec_adapter == CLI_BRIDGE) != bool(self.exec_binary):
            raise ValueError(f"--exec-adapter {CLI_BRIDGE} and --exec-binary go together.")
        if self.exec_binary and (self.exec_model or self.exec_base_url):
            raise ValueError(f"{CLI_BRIDGE} takes no model. Give the other agent its flags with --exec-arg.")
        if self.offline and (self.exec_adapter not in (None, LOCAL) or self.exec_base_url):
            raise ValueError("--offline cannot go with an --exec-adapter that is not local, or --exec-base-url.")
        if self.exec_adapter == COMPATIBLE and not (self.exec_base_url or provider_in(self._given) == COMPATIBLE):
            raise ValueError("--exec-adapter openai-compat needs --exec-base-url.")
        if self.exec_adapter == LOCAL and not (self.exec_model or provider_in(self._given) == LOCAL):
            raise ValueError("--exec-adapter local needs --exec-model.")
        return self

    @property
    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set and value is not None}

    def for_execution(self) -> "Settings | None":
        """Returns the settings for the model that carries out a plan, if it is one of its own."""
        layer = execution_in(self._given)
        if self.exec_binary or not layer:
            return None
        kept = without_outranked(self._given, layer)
        dropped = {"style", *EXECUTION}
        if self.exec_base_url not in (None, self.base_url):  # The key of one server must not go to another.
            dropped.add("api_key_env")
        return Settings.model_validate({name: kept[name] for name in kept.keys() - dropped} | layer)

    @property
    def is_local_only(self) -> bool:
        return self.offline or self.provider == LOCAL


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")
