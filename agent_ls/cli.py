"""The `agent-ls` command reads the flags, and starts a front end."""

import argparse
import asyncio
import gc
import io
import json
import logging
import logging.handlers
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from agent_ls import posix
from agent_ls.arguments import parse_arguments
from agent_ls.errors import ConversationInUse, UsageError, explain
from agent_ls.settings import Settings, load_settings
from agent_ls.store.home import Home, make_private_file, make_private_folder, project_slug, restrict_to_owner
from agent_ls.store.sessions import SessionStore
from agent_ls.terminal import run_repl
from agent_ls.terminal.text import harmless
from agent_ls.workspace.secrets import mask_all_known
from agent_ls.workspace.text import TextFile


def main(argv: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(50_000)  # At the default of 700, the imports set off hundreds of collections that find nothing.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        posix.require()
        status = _run(parse_arguments(argv))
    except KeyboardInterrupt:
        status = 130
    except Exception as error:
        print(f"agent-ls: {harmless(explain(error))}", file=sys.stderr)
        status = 2 if isinstance(error, UsageError | ConversationInUse) else 1
    try:
        sys.stdout.flush()
    except OSError:  # The reader has gone. Python would complain of that at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)


def _run(arguments: argparse.Namespace) -> int:
    home = Home.locate()
    flags: dict[str, Any] = {name: getattr(arguments, name) for name in Settings.model_fields}
    one_turn = arguments.prompt is not None or arguments.no_interactive
    if arguments.command == "doctor":
        from agent_ls.doctor import run_doctor

        _start_log(None)
        return run_doctor(flags)
    if arguments.acp:
        from agent_ls.acp.server import serve

        _start_server_log(flags, home)
        return asyncio.run(serve(flags))
    is_for_a_user = arguments.command or one_turn or arguments.repl or arguments.plain or arguments.picks_conversation
    if arguments.stdio or not (is_for_a_user or sys.stdin.isatty()):
        from agent_ls.lsp.server import Server

        _start_server_log(flags, home)
        return asyncio.run(Server(flags).serve())
    settings = load_settings(flags)
    _start_log(None if settings.no_save else home.log_file)
    if arguments.command == "run":
        return _run_brief(arguments, settings, home)
    if arguments.command:
        print(harmless(_report(arguments, settings, home)))
        return 0
    if one_turn:
        return _run_one_turn(arguments, settings)
    first = "/resume" if arguments.picks_conversation else None
    history = None if settings.no_save else home.input_history
    return asyncio.run(run_repl(settings, sys.stdin, sys.stdout, plain=arguments.plain, history=history, first=first))


def _run_one_turn(arguments: argparse.Namespace, settings: Settings) -> int:
    from agent_ls.terminal import piped
    from agent_ls.terminal.one_shot import OneShot

    text = _as_prompt(piped.piped_bytes()) if arguments.no_interactive else arguments.prompt
    if not text.strip():
        raise UsageError("The prompt is empty.")
    attachments = [piped.piped_attachment()] if arguments.attaches_input else []
    try:
        return asyncio.run(
            OneShot(arguments.json).run(settings, text, attachments, is_typed=not arguments.no_interactive)
        )
    finally:
        if piped.has_waiting_input():  # A slow writer has had time by now.
            print("agent-ls: Standard input was left unread. To attach it, add - after the prompt.", file=sys.stderr)


def _run_brief(arguments: argparse.Namespace, settings: Settings, home: Home) -> int:
    from agent_ls.terminal.one_shot import OneShot
    from agent_ls.workflows import briefs

    path = briefs.find(home, arguments.target, Path.cwd())
    briefs.load(path)  # A bad one is a usage error.
    return asyncio.run(OneShot(arguments.json, runs_a_brief=True).run(settings, f"/replay {path}"))


def _report(arguments: argparse.Namespace, settings: Settings, home: Home) -> str:
    from agent_ls.workflows import learning, trace

    store = SessionStore(home.sessions, (settings.root or Path.cwd()).resolve())
    if arguments.command == "inspect":
        wanted = store.find(arguments.target or "last")
        found = trace.trace(wanted, store.read(wanted).entries)
        return json.dumps(found.to_wire(), indent=2) if arguments.json else trace.as_text(found)
    project = settings.project or project_slug(store.root)
    if arguments.reset:
        return learning.forget(home, project)
    return learning.learn(home, store, project, apply=arguments.apply)


def _as_prompt(data: bytes) -> str:
    file = TextFile.decode(data)
    if file is None:
        raise UsageError("Standard input is binary data, not a prompt.")
    return file.text.strip()


class _LogFile(logging.handlers.RotatingFileHandler):
    """The file is made on first use. A log that cannot be written is no reason to disturb the user."""

    def _open(self) -> io.TextIOWrapper:
        make_private_folder(Path(self.baseFilename).parent)
        make_private_file(Path(self.baseFilename))
        return super()._open()

    def format(self, record: logging.LogRecord) -> str:
        return mask_all_known(super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        pass


def _start_server_log(flags: dict[str, Any], home: Home) -> None:
    no_save = flags["no_save"]
    with suppress(UsageError):  # The editor is told when it connects.
        no_save = load_settings(flags).no_save
    _start_log(None if no_save else home.log_file)


def _start_log(path: Path | None) -> None:
    handler: logging.Handler = logging.NullHandler()
    if path:
        restrict_to_owner(path)
        restrict_to_owner(path.with_name(f"{path.name}.1"))
        handler = _LogFile(path, maxBytes=2**20, backupCount=1, encoding="utf-8", delay=True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    logging.captureWarnings(True)
