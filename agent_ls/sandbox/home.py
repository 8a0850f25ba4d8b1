"""Gives a sandboxed command a home folder, a temporary folder and variables in place of the user's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from agent_ls.sandbox.mounts import TEMPORARY_FOLDERS, Mounts
from agent_ls.workspace.git import Git
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.secrets import Secrets, names_a_password

_GIT_CONFIG = Path("/run/agent-ls/gitconfig")
_GIT_EXCLUDES = Path("/run/agent-ls/excludes")
_CACHE = Path("/run/agent-ls/cache")
_GIT_SETTINGS = re.compile(
    r"(?:user|author|committer|init|commit|gpg|tag|pull|merge|rebase|diff|filter|alias|safe)\..*"
    r"|core\.(?:autocrlf|eol|excludesfile|attributesfile|hookspath)"
)
"""The user's commits are made in the user's way. Credentials and addresses stay outside."""
_CACHE_VARIABLES = ("GOCACHE", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR", "CCACHE_DIR", "YARN_CACHE_FOLDER")
_OF_THE_DESKTOP = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "SSH_AUTH_SOCK")


def mount_home(mounts: Mounts, roots: Roots, temporary: Path, cache: Path) -> None:
    home = Path(os.path.realpath(Path.home()))
    for folder in TEMPORARY_FOLDERS:
        mounts.put(temporary, folder, writable=True)
    mounts.put(cache, _CACHE, writable=True)
    for folder in (root.parent for root in roots.outermost):
        # What is written beside the workspace must fail there too.
        if any(each in folder.parents for each in TEMPORARY_FOLDERS):
            mounts.empty(folder)
    if home not in (Path("/"), *TEMPORARY_FOLDERS) and not roots.contains(home):
        mounts.empty(home)
        mounts.put(cache, home / ".cache", writable=True)


def mount_git_config(mounts: Mounts, git: Git, roots: Roots, folder: Path, never_added: list[Path]) -> None:
    """The files are written in `folder`."""
    users_settings = git.config("--global", folder=roots.primary)
    settings = [(key, value) for key, value in users_settings if _GIT_SETTINGS.fullmatch(key)]
    for key, value in settings:
        path = Path(os.path.expanduser(value))
        if key in ("core.attributesfile", "core.hookspath") and path.is_absolute() and not mounts.shows(path):
            mounts.show(path)
    own_excludes = Path(os.path.expanduser(dict(settings).get("core.excludesfile", "~/.config/git/ignore")))
    patterns = (re.sub(r"[\\*?\[ #!]", r"\\\g<0>", path.name) for path in never_added)
    excludes = own_excludes.read_bytes() if os.path.isfile(own_excludes) else b""
    (folder / "excludes").write_bytes(b"\n".join([excludes, *map(os.fsencode, patterns)]))
    settings.append(("core.excludesfile", str(_GIT_EXCLUDES)))
    (folder / "gitconfig").write_bytes(os.fsencode("".join(_as_config(*setting) for setting in settings)))
    mounts.put(folder / "excludes", _GIT_EXCLUDES)
    mounts.put(folder / "gitconfig", _GIT_CONFIG)


def confined_environment(environment: Mapping[str, str], secrets: Secrets) -> dict[str, str]:
    """A mask would not stop a command from encoding a secret, so it does not get any."""
    kept = {
        name: value
        for name, value in environment.items()
        if not _is_secret(name, value, secrets) and name not in _OF_THE_DESKTOP
    }
    caches = {name: str(_CACHE / name.lower()) for name in _CACHE_VARIABLES}
    places = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": str(_CACHE), "GIT_CONFIG_GLOBAL": str(_GIT_CONFIG)}
    # The system's errors must be in English, to be recognised.
    return kept | caches | places | {"LANGUAGE": "en", "npm_config_update_notifier": "false"}


def _is_secret(name: str, value: str, secrets: Secrets) -> bool:
    if name == "PATH" or name.startswith("GIT_CONFIG_KEY_"):
        return False
    is_a_switch = value.lower() in ("", "0", "1", "true", "false")
    return secrets.mask(value) != value or (names_a_password(name) and not is_a_switch and not os.path.exists(value))


def _as_config(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
