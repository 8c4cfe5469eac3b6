"""Imports az once, and runs each command in a new fork. Requires Python 3.9.

Standard input is a Unix socket, on which a client sends a connected socket with
SCM_RIGHTS. On any other message, or EOF, the server exits. It serves one
connection at a time:

    server: ready
    client: LENGTH, with stdin, stdout and stderr attached, and then LENGTH bytes:
            DIRECTORY, NAME=VALUE..., "" and ARGUMENT..., separated by NULs
    fork:   started PID
    server: ended CODE, which is negative for a signal
    client: disconnects, which kills the command if it is still running

If the client does not read "started", the command has not run. A fork is killed
when the server exits. The server never reads a request, so the only state that a
fork inherits from earlier commands is imported modules.

The optional argument is the path of the Python script that launches az.
"""

import sys

# Under -c, sys.path starts with the current directory.
sys.path = [entry for entry in sys.path if entry]

import atexit
import contextlib
import ctypes
import gc
import importlib
import io
import logging
import os
import runpy
import select
import signal
import socket
import threading
from collections.abc import Iterable
from typing import NoReturn, TextIO, cast

IDLE_TIMEOUT_MILLISECONDS = 10 * 60 * 1000
MAX_RESIDENT_KIB = 192 * 1024
LENGTH_DIGITS = 8
PR_SET_PDEATHSIG = 1
# A fork writes this to its report pipe, instead of module names, if the import fingerprint has changed.
STALE_MARKER = "!"
PRELOADED_MODULES = (
    "azure.cli.core.commands.arm",
    "azure.cli.core.extension",
    "azure.cli.core.parser",
    "azure.cli.core._help",
    "azure.cli.core._profile",
    "azure.cli.core.auth.identity",
    "azure.mgmt.core",
    "requests",
)


def get_import_fingerprint() -> object:
    """Returns the state, other than environment variables, that az reads only at import time."""
    core = importlib.import_module("azure.cli.core")
    config_directory = importlib.import_module("azure.cli.core._config").GLOBAL_CONFIG_DIR
    config_class = importlib.import_module("knack.config").CLIConfig
    config = config_class(config_dir=config_directory, config_env_var_prefix="AZURE")
    core_stat = os.stat(str(core.__file__))
    return core_stat.st_ino, core_stat.st_mtime_ns, config.items("extension")


def wait_for_event(channel: socket.socket, events: int) -> None:
    """Waits for one of the poll events or POLLHUP, and exits after IDLE_TIMEOUT_MILLISECONDS."""
    poller = select.poll()
    poller.register(channel, events)
    if not poller.poll(IDLE_TIMEOUT_MILLISECONDS):
        os._exit(0)


class Fork:
    """The child process that runs one command."""

    def __init__(self, report_fd: int) -> None:
        self.report_fd = report_fd
        self.pid = os.getpid()
        self.imported_modules: list[str] = []
        self.exit_code = 1

    def apply_request(self, connection: socket.socket) -> None:
        """Reads the request, and sets the standard streams, working directory, environment and sys.argv from it."""
        length, stream_fds, _, _ = socket.recv_fds(connection, LENGTH_DIGITS, 3)
        with connection.makefile("rb") as reader:
            request = reader.read(int(length))
        if len(request) != int(length):
            raise EOFError
        directory, *fields = os.fsdecode(request).split("\0")
        separator_index = fields.index("")
        os.setsid()
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.chdir(directory)
        os.environ.update(variable.partition("=")[::2] for variable in fields[:separator_index])
        sys.argv = ["az", *fields[separator_index + 1 :]]
        for fd, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
            os.dup2(stream_fds[fd], fd)
            os.close(stream_fds[fd])
            reopen_stream(stream, fd)
        # The telemetry session generated its IDs at import time.
        session = importlib.import_module("azure.cli.core.telemetry")._session
        session.__init__()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """Records each import as it starts, for sys.meta_path. Replaying that order resolves circular imports."""
        self.imported_modules.append(name)

    def run_az(self, launcher: list[str]) -> NoReturn:
        """Runs az and records its exit code. Exceptions propagate, so that Python prints its usual messages."""
        sys.meta_path.insert(0, self)
        try:
            if launcher:
                runpy.run_path(launcher[0], run_name="__main__")
            else:
                runpy.run_module("azure.cli", run_name="__main__", alter_sys=True)
            sys.exit(0)
        except SystemExit as error:
            self.exit_code = error.code if isinstance(error.code, int) else int(error.code is not None)
            raise
        except KeyboardInterrupt:
            self.exit_code = -signal.SIGINT
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            raise

    def flush_and_exit(self) -> None:
        """Reports the imports and exits without interpreter finalization, which takes longer than most commands."""
        if os.getpid() != self.pid:
            return
        gc.collect()  # This flushes the files that az left open.
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (OSError, ValueError):
            return  # Normal finalization prints Python's message and sets its exit code for a failed flush.
        with contextlib.suppress(OSError), open(self.report_fd, "w", encoding="utf-8") as report:
            print(*(name for name in self.imported_modules if name in sys.modules), file=report)
        if self.exit_code == -signal.SIGINT:
            signal.raise_signal(signal.SIGINT)
        os._exit(self.exit_code & 0xFF)


def reopen_stream(stream: TextIO, fd: int) -> None:
    """Reinitializes a standard stream on fd. It reuses the object, because imported modules have references to it."""
    text = cast(io.TextIOWrapper, stream)
    buffering = 0 if fd and text.write_through else -1
    binary = open(fd, "wb" if fd else "rb", buffering, closefd=False)  # noqa: SIM115
    io.TextIOWrapper.__init__(text, binary, text.encoding, text.errors, "\n", text.line_buffering, text.write_through)


class ForkServer:
    """The parent process, which has az imported."""

    def __init__(self) -> None:
        self.control = socket.socket(fileno=os.dup(0))
        with open(os.devnull, "rb") as null_file:
            os.dup2(null_file.fileno(), 0)
        self.launcher = sys.argv[1:]
        self.fork: Fork | None = None
        # Handlers run in reverse order, so this one runs after az's.
        atexit.register(lambda: self.fork.flush_and_exit() if self.fork else None)
        self.attempted_modules = {"azure.cli.__main__"}
        self.import_fingerprint = get_import_fingerprint()
        self.import_modules(PRELOADED_MODULES)
        os.chdir("/")

    def import_modules(self, modules: Iterable[str]) -> None:
        """Imports modules, ignoring failures. Extensions are not on sys.path here, so each fork imports them."""
        for name in modules:
            if name not in self.attempted_modules:
                self.attempted_modules.add(name)
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        # Threads do not survive fork, and az skips its logging setup if the root logger has handlers.
        if threading.active_count() > 1 or logging.root.handlers:
            os._exit(1)
        gc.collect()
        gc.freeze()  # Otherwise garbage collection in a fork would copy every page.

    def serve_forever(self) -> NoReturn:
        """Handles connections sequentially."""
        while True:
            wait_for_event(self.control, select.POLLIN)
            _, received_fds, _, _ = socket.recv_fds(self.control, 1, 1)
            if not received_fds:
                os._exit(0)
            with socket.socket(fileno=received_fds[0]) as connection:
                modules = self.handle_connection(connection)
            self.import_modules(modules)

    def handle_connection(self, connection: socket.socket) -> list[str]:
        """Runs the client's command, and returns the modules to import for later commands."""
        try:
            connection.sendall(b"ready\n")
            wait_for_event(connection, select.POLLIN)
            if not connection.recv(1, socket.MSG_PEEK):
                return []
        except OSError:
            return []
        report_read_fd, report_write_fd = os.pipe()
        pid = os.fork()
        if pid == 0:
            os.close(report_read_fd)
            self.run_child(connection, Fork(report_write_fd))
        os.close(report_write_fd)
        with open(report_read_fd, encoding="utf-8") as report:
            kill_on_disconnect(pid, connection, report_read_fd)
            modules = report.readline().split()
        _, status, usage = os.wait4(pid, 0)
        with contextlib.suppress(OSError):
            connection.sendall(b"ended %d\n" % os.waitstatus_to_exitcode(status))
        if modules == [STALE_MARKER]:
            os._exit(0)
        wait_for_event(connection, 0)
        # The fork's peak RSS is an upper bound of the server's after these imports.
        # Failed commands are skipped, because a mistyped command imports all of az.
        return modules if status == 0 and usage.ru_maxrss <= MAX_RESIDENT_KIB else []

    def run_child(self, connection: socket.socket, fork: Fork) -> NoReturn:
        """Runs the request. If the import fingerprint has changed, it makes the server exit instead."""
        self.control.close()
        try:
            fork.apply_request(connection)
            is_current = get_import_fingerprint() == self.import_fingerprint
            if is_current:
                connection.sendall(b"started %d\n" % fork.pid)
        except Exception:  # noqa: BLE001
            os._exit(1)
        if not is_current:
            os.write(fork.report_fd, STALE_MARKER.encode())
            os._exit(1)
        connection.close()
        self.fork = fork
        fork.run_az(self.launcher)


def kill_on_disconnect(pid: int, connection: socket.socket, report_fd: int) -> None:
    """Waits until the fork writes or closes report_fd. If the client disconnects first, kills the fork's group."""
    poller = select.poll()
    poller.register(connection, 0)
    poller.register(report_fd, select.POLLIN)
    if report_fd not in dict(poller.poll()):
        for target in (pid, -pid):
            with contextlib.suppress(OSError):
                os.kill(target, signal.SIGKILL)


ForkServer().serve_forever()
