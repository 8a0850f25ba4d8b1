import ast
import subprocess
import sys

from tests.support.requirements import REPOSITORY

MODULES = "fcntl grp pty pwd resource termios tty".split()
OS_NAMES = """
    O_CLOEXEC O_DIRECTORY O_NOCTTY O_NOFOLLOW O_NONBLOCK chown fchmod fchown forkpty geteuid getgid getpgid getuid
    killpg login_tty mkfifo openpty set_blocking setpgid setsid tcsetpgrp
""".split()
SIGNAL_NAMES = """
    SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGTSTP SIGUSR1 SIGUSR2 SIGWINCH pthread_sigmask
    setitimer
""".split()
ASYNCIO_NAMES = """
    add_reader add_signal_handler add_writer preexec_fn process_group remove_reader remove_signal_handler remove_writer
    start_new_session
""".split()

ON_WINDOWS = f"""
import asyncio, os, signal, sys
import filelock, platformdirs  # They have their own code for Windows.
sys.modules.update(dict.fromkeys({MODULES}))
for module, names in ((os, {OS_NAMES}), (signal, {SIGNAL_NAMES})):
    for name in names:
        vars(module).pop(name, None)
from agent_ls.cli import main
os.name = "nt"
main(["--repl"])
"""


def names_in(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=name) if name not in MODULES:
                yield name
            case ast.alias(name=name) | ast.ImportFrom(module=name):
                yield name


def test_posix_only_calls_are_in_one_package():
    banned = {*MODULES, *OS_NAMES, *SIGNAL_NAMES, *ASYNCIO_NAMES}
    package = REPOSITORY / "agent_ls"
    uses = {str(path.relative_to(package)): banned.intersection(names_in(path)) for path in package.rglob("*.py")}
    assert {name.partition("/")[0] for name, found in uses.items() if found} == {"posix"}


def test_another_system_gets_one_sentence():
    done = subprocess.run([sys.executable, "-c", ON_WINDOWS], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout == ""
    assert done.stderr == "agent-ls: This program needs a POSIX system such as Linux; on Windows, run it in WSL.\n"
