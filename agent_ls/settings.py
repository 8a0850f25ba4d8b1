"""Every setting, once. The flags, the variables, `config.toml` and the reference page all come from here."""

import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_snake

from agent_ls.errors import UsageError, os_reason
from agent_ls.permissions.needs import Category
from agent_ls.providers import COMPATIBLE, LOCAL, PROVIDERS, provider_named_by
from agent_ls.store.home import Home
from agent_ls.workspace import disk
from agent_ls.workspace.text import TextFile

SETTINGS_VERSION = 1
CLI_BRIDGE = "cli-bridge"
SLUG = r"^\w[\w.-]*$"
_EXECUTION = ("exec_adapter", "exec_model", "exec_base_url", "exec_binary", "exec_arg")
_PER_RUN = ("resume", "fork", "root")
_COMMENT = r"//[^\n]*+|/\*(?>.*?\*/)"
_STRING_OR_BEYOND_JSON = re.compile(rf'("(?:\\.|[^"\\])*")|{_COMMENT}|,(?=(?:\s|{_COMMENT})*+[]}}])', re.DOTALL)


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _words(value: object) -> object:
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [word for item in items for word in item.lower().replace(",", " ").split()]
    return value


def _url(value: str) -> str:
    value = value.strip().rstrip("/").removesuffix("/chat/completions")
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must look like http://localhost:8080/v1")
    return value


def _provider(name: str) -> str:
    name = {"gemini": "google"}.get(name, name)
    if name == CLI_BRIDGE:
        raise ValueError("it cannot plan or chat, only carry out a plan; give it as --exec-adapter")
    if name not in (LOCAL, *PROVIDERS):
        raise ValueError(f"it must be one of {', '.join([LOCAL, *PROVIDERS])}")
    return name


def _exec_adapter(name: str) -> str:
    return name if name == CLI_BRIDGE else _provider(name)


class McpServer(BaseModel):
    """As other programs write it. Their further keys, such as `type`, are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: Annotated[str, AfterValidator(lambda url: _url(url) and url)] | None = None
    headers: dict[str, str] = {}
    allow: list[str] = []
    """The tools that never ask."""
    timeout: float = Field(300, gt=0)
    """Of one call, in seconds."""
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a server needs either a command or a url")
        return self


def _mcp_servers(value: object) -> object:
    """A table, JSON text, or the path of a JSON file."""
    if isinstance(value, str):
        is_json = value.lstrip().startswith("{")
        text = value if is_json else read_user_text(_absolute(Path(value)), "the list of MCP servers")
        try:
            # Editors allow comments and trailing commas. Blanking them keeps the line numbers.
            value = json.loads(_STRING_OR_BEYOND_JSON.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text))
        except ValueError as error:
            raise ValueError(f"{'it' if is_json else f'the file {value}'} is not valid JSON ({error})") from error
    return value.get("mcpServers", value.get("servers", value)) if isinstance(value, dict) else value


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _share(value: object) -> object:
    """`0.7`, `70` and `70%` are the same."""
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        return value
    return number / 100 if number > 1 or "%" in str(value) else number


def database_path(url: str) -> Path:
    return _absolute(Path(url.strip().partition(":///")[2]))


def _database(url: str) -> str:
    if not re.fullmatch(r"sqlite:///.+", url.strip(), re.IGNORECASE):
        raise ValueError("it must look like sqlite:///FILE")
    if not os.path.isdir(folder := database_path(url).parent):
        raise ValueError(f"there is no folder {folder}; an absolute path makes four slashes")
    return url


UserPath = Annotated[Path, AfterValidator(_absolute)]


def _setting(default: Any, group: str, metavar: str | None, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group, "metavar": metavar}, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str | None = _setting(
        None, "model", "PATH|REPO|NAME", "a GGUF file, a folder, a hub repository, or a name on the server"
    )
    provider: Annotated[str, BeforeValidator(_word), AfterValidator(_provider)] | None = _setting(
        None, "model", "NAME", f"where the model runs: {', '.join([LOCAL, *PROVIDERS])}; also --adapter"
    )
    base_url: Annotated[str, AfterValidator(_url)] | None = _setting(
        None, "model", "URL", "the provider's address; alone, an OpenAI-compatible server, whose URL ends in /v1"
    )
    api_key_env: str | None = _setting(
        None, "model", "NAME", "the variable that holds the key; else the provider's usual one"
    )
    offline: bool = _setting(False, "model", None, "use only an in-process model, and no network")
    retries: int = _setting(3, "model", "N", "how often to try again after a passing failure", ge=0, le=7)
    style: Annotated[Literal["auto", "native", "guided"], BeforeValidator(_word)] = _setting(
        "auto", "model", "auto|native|guided", "the model's own tool calls, or steps for a small model"
    )
    ctx_size: int | None = _setting(None, "model", "N", "the context window, in tokens", ge=256, lt=2**31)
    temperature: float | None = _setting(None, "model", "T", "sampling temperature", ge=0, le=2)
    threads: int | None = _setting(None, "model", "N", "threads for a local model; else all cores", ge=1, le=512)
    cache_size: int = _setting(2000, "model", "MB", "disk space for what a local model has read; 0 for none", ge=0)
    unload_after: float = _setting(600, "model", "SECONDS", "free an idle local model's memory; 0 for never", ge=0)

    auto: bool = _setting(False, "permissions", None, "do not ask about work inside the workspace")
    allow: Annotated[list[Category], BeforeValidator(_words)] = _setting(
        [], "permissions", "CATEGORY", "do not ask about this category; may be repeated"
    )
    allow_shell: bool = _setting(False, "permissions", None, "offer the run_command tool")
    sandbox: bool = _setting(False, "permissions", None, "run commands with no network and only the workspace writable")
    tool: Annotated[list[Literal["request_permission", "apply_patch"]], BeforeValidator(_words)] = _setting(
        [], "permissions", "NAME", "offer this tool too: request_permission or apply_patch; may be repeated"
    )
    allow_fetch: bool = _setting(False, "permissions", None, "offer the http_fetch tool")
    mcp_servers: Annotated[dict[str, McpServer], BeforeValidator(_mcp_servers)] = _setting(
        {}, "permissions", "F", "a JSON file with the MCP servers whose tools to offer"
    )
    no_fs_write: bool = _setting(False, "permissions", None, "remove the tools that change files")

    root: UserPath | None = _setting(None, "conversation", "DIR", "the workspace; else the current folder")
    project: str | None = _setting(
        None, "conversation", "SLUG", "the name that the project's grants and memory are stored under", pattern=SLUG
    )
    system: str | None = _setting(None, "conversation", "TEXT", "replace the system prompt")
    system_file: UserPath | None = _setting(None, "conversation", "F", "replace the system prompt by this file")
    max_steps: int = _setting(25, "conversation", "N", "pause a turn after this many steps", ge=1)
    resume: str | None = _setting(None, "conversation", "ID|last", "continue a stored conversation")
    fork: bool = _setting(False, "conversation", None, "with --resume, continue in a copy")
    no_save: bool = _setting(False, "conversation", None, "store nothing")
    transcript: UserPath | None = _setting(None, "conversation", "F", "append a Markdown transcript to this file")
    db: Annotated[str, AfterValidator(_database)] | None = _setting(
        None, "conversation", "sqlite:///FILE", "the database for /save and /load"
    )
    compact_at: Annotated[float, BeforeValidator(_share)] = _setting(
        0.7, "conversation", "SHARE", "compact when this share of the window is in use", gt=0, le=1
    )
    memory_tokens: int | None = _setting(None, "conversation", "N", "compact when the history exceeds this", ge=16)
    memory_mode: Annotated[Literal["summary", "window"], BeforeValidator(_word)] = _setting(
        "summary", "conversation", "summary|window", "compact by summarising, or by dropping the oldest turns"
    )

    plan: bool = _setting(False, "plans", None, "treat every request as /plan")
    exec_adapter: Annotated[str, BeforeValidator(_word), AfterValidator(_exec_adapter)] | None = _setting(
        None, "plans", "NAME", f"the provider that carries out a plan, or {CLI_BRIDGE}"
    )
    exec_model: str | None = _setting(None, "plans", "PATH|REPO|NAME", "the model that carries out a plan")
    exec_base_url: Annotated[str, AfterValidator(_url)] | None = _setting(None, "plans", "URL", "that model's address")
    exec_binary: str | None = _setting(None, "plans", "PATH", f"with {CLI_BRIDGE}, the other agent's program")
    exec_arg: list[str] = _setting([], "plans", "WORD", "an argument for it, before the brief; may be repeated")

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
        if self.exec_adapter == COMPATIBLE and not (self.exec_base_url or _provider_in(self._given) == COMPATIBLE):
            raise ValueError("--exec-adapter openai-compat needs --exec-base-url.")
        if self.exec_adapter == LOCAL and not (self.exec_model or _provider_in(self._given) == LOCAL):
            raise ValueError("--exec-adapter local needs --exec-model.")
        return self

    @property
    def _given(self) -> dict[str, Any]:
        return {name: value for name in self.model_fields_set if (value := getattr(self, name)) is not None}

    def for_execution(self) -> "Settings | None":
        """The settings for the model that carries out a plan, if it is one of its own."""
        layer = _execution_in(self._given)
        if self.exec_binary or not layer:
            return None
        kept = _without_outranked(self._given, layer)
        # The key of one server must not go to another.
        dropped = {"style", *_EXECUTION, *["api_key_env"] * (self.exec_base_url not in (None, self.base_url))}
        return Settings.model_validate({name: kept[name] for name in kept.keys() - dropped} | layer)

    @property
    def is_local_only(self) -> bool:
        return self.offline or self.provider == LOCAL


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def load_settings(flags: Mapping[str, Any], editor_options: Mapping[str, Any] | None = None) -> Settings:
    """A flag outranks the editor's options, those a variable, and that `config.toml`."""
    home = Home.locate()
    variables = {field: os.environ.get(f"AGENT_LS_{field.upper()}") or None for field in Settings.model_fields}
    layers = (
        (f"{{}} in {home.settings_file}", str, _read_config(home.settings_file)),
        ("AGENT_LS_{}", str.upper, variables),
        ("{} in the editor's settings", str, editor_options or {}),
        ("{}", flag_name, flags),
    )
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for wording, spell, given in layers:
        layer = {}
        for key, value in given.items():
            field = to_snake(key.strip()).replace("-", "_")
            field = "provider" if field == "adapter" else field
            if value is not None:
                layer[field], origins[field] = value, wording.replace("{}", spell(key), 1)
        values = _without_outranked(values, layer) | layer
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError(" ".join(dict.fromkeys(_sentence(detail, origins) for detail in error.errors()))) from error


def _without_outranked(lower: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Some settings belong together: `--model x.gguf` must not be sent to the server in `config.toml`."""
    dropped: set[str] = set()
    if "system" in layer or "system_file" in layer:
        dropped |= {"system", "system_file"}
    old, new = _provider_in(lower) or provider_named_by(lower.get("model")), _provider_in(layer)
    # A server of the user's own may well serve a model of any name.
    adds_an_address = "provider" not in layer and new == COMPATIBLE and not _provider_in(lower) and old != LOCAL
    if (
        new and old and new != old and not adds_an_address
    ):  # One provider's model, address and key must never be used for another.
        dropped |= {"provider", "base_url", "api_key_env", "model"}
    elif old and not _provider_in(lower) and provider_named_by(layer.get("model")) not in (None, old):
        dropped |= {"api_key_env"}
    if layer.get("offline") is True or _word(layer.get("provider")) == LOCAL or _moves_execution(lower, layer):
        dropped |= set(_EXECUTION)
    if layer.get("offline") is True:
        dropped |= {"allow_fetch"}
    return {field: value for field, value in lower.items() if field not in dropped}


def _execution_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Under the names of the planning model's settings."""
    names = {"provider": "exec_adapter", "model": "exec_model", "base_url": "exec_base_url"}
    return {name: values[own] for name, own in names.items() if values.get(own)}


def _moves_execution(lower: dict[str, Any], layer: dict[str, Any]) -> bool:
    old, new = _execution_in(lower), _execution_in(layer)
    return bool(old and new) and _without_outranked(old, new) != old


def _provider_in(values: dict[str, Any]) -> object:
    if str(values.get("offline")).lower() in ("true", "1"):
        return LOCAL
    implied = COMPATIBLE if "base_url" in values else LOCAL if is_local_model(values.get("model")) else None
    return _word(values.get("provider")) or implied


def is_local_model(name: object) -> bool:
    return isinstance(name, str) and (name.lower().endswith(".gguf") or os.path.isfile(f"{name}/config.json"))


def _sentence(detail: Any, origins: dict[str, str]) -> str:
    message: str = detail["msg"].removeprefix("Value error, ")
    if not detail["loc"]:
        return message
    field = detail["loc"][0]
    if detail["type"] == "extra_forbidden":
        close = difflib.get_close_matches(field, Settings.model_fields, n=1)
        return f"{origins[field]} is not a setting." + (f" Did you mean {close[0]}?" if close else "")
    if field == "mcp_servers":  # Its value may hold a token.
        return (
            f"{' '.join([origins[field], *map(str, detail['loc'][1:])])} is wrong: {message[0].lower()}{message[1:]}."
        )
    return f"{origins[field]} cannot be {detail['input']!r}: {message[0].lower()}{message[1:]}."


def read_user_text(path: Path, what: str) -> str:
    """A text file that the user wrote, however it was saved."""
    try:
        file = TextFile.decode(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {what} {path}: {os_reason(error)}.") from error
    if file is None:
        raise UsageError(f"Cannot read {what} {path}: it is not a text file.")
    return file.text


def _read_config(path: Path) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    text = read_user_text(path, "the settings file")
    try:
        config = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_toml_hint(text, str(error))}") from error
    if str(config.pop("version", SETTINGS_VERSION)).strip() != str(SETTINGS_VERSION):
        raise UsageError(f"{path} is for a newer agent-ls: this one reads version {SETTINGS_VERSION}.")
    for key in config.keys() & _PER_RUN:
        raise UsageError(f"{key} in {path} would hold for every project. Give it as {flag_name(key)}.")
    return config


def _toml_hint(text: str, problem: str) -> str:
    """For the mistakes that cannot be seen, or that look right."""
    if not (place := re.search(r"line (\d+), column (\d+)", problem)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    if not (found := line[int(place[2]) - 1 :][:1]).isascii():
        return f" The character there is a {unicodedata.name(found, 'control character').lower()}."
    return " Put text that holds a backslash in single quotes." if "\\" in line else ""


def remember_model(home: Home, model: str) -> None:
    """Raises OSError. The file's comments, layout and encoding are kept."""
    import tomlkit

    path = home.settings_file.resolve()
    before = disk.read(path) or disk.Content(f"version = {SETTINGS_VERSION}\n".encode())
    document = tomlkit.parse(before.text or "")
    document["model"] = model
    disk.write(path, before.with_text(tomlkit.dumps(document)))
