#!/usr/bin/python3 -IS
"""Replaces az: runs the command through the fork server, or falls back to executing the real az.

fork_server.py, in the same directory, documents the protocol. The fork server
is outside every job's process tree, so this process forwards signals to the
fork and exits with its status. It runs for every command, so it minimizes imports.
"""

import _socket
import fcntl
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

INSTALL_DIRECTORY = os.path.dirname(__file__)
# The startup conditions of the running fork server; see connect_to_server.
FINGERPRINT_PATH = INSTALL_DIRECTORY + "/fingerprint"
# How long to wait for a fork server that is importing modules. One that is running a command is not waited for.
READY_TIMEOUT_SECONDS = 0.1
MAX_LAUNCHER_BYTES = 4096
# These environment variables differ between jobs, and az does not read them at import time.
PER_COMMAND_VARIABLES = (b"AZSHELTER_JOB=", b"OLDPWD=", b"PWD=", b"SHLVL=", b"_=")


def read_file(path: str, limit: int = -1) -> bytes:
    with open(path, "rb") as file:
        return file.read(limit)


def build_server_command(az_path: str) -> list[str]:
    """Returns the argv that starts a fork server with az's interpreter, or [] for an unrecognized launcher."""
    import re

    launcher = os.fsdecode(read_file(az_path, MAX_LAUNCHER_BYTES + 1))
    source = f"exec(open({INSTALL_DIRECTORY + '/fork_server.py'!r}).read())"
    if len(launcher) > MAX_LAUNCHER_BYTES:
        return []
    # Debian's launcher is a Python script that runs azure.cli in its own process.
    match = re.match(r"(?s)#!(/\S*python[\d.]*)\n.*runpy\.run_module\('azure\.cli'", launcher)
    if match:
        return [match[1], "-c", source, az_path]
    # Microsoft's launchers are bash scripts that select the interpreter and its module path.
    match = re.match(r'(?s)#!(/usr/bin/env bash|/bin/bash)\n(.* -[A-Za-z]*)m azure\.cli "\$@"\s*$', launcher)
    if match:
        script = "launcher=$0\n" + match[2].replace("BASH_SOURCE", "launcher") + 'c "$1"'
        return [*match[1].split(), "-c", script, az_path, source]
    return []


def start_server(az_path: str, address: str, environment: list[bytes]) -> None:
    """Starts a fork server outside this job's session and process tree, so cancelling the job does not kill it."""
    command = build_server_command(az_path)
    if not command:
        return
    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    if os.path.exists(address):
        os.unlink(address)
    control.bind(address)
    child_pid = os.fork()
    if child_pid:
        os.waitpid(child_pid, 0)
        return
    try:
        discard_output = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
        actions = [(os.POSIX_SPAWN_DUP2, control.fileno(), 0), *discard_output]
        os.posix_spawn(command[0], command, parse_environment(environment), file_actions=actions, setsid=True)
    finally:
        os._exit(0)


def parse_environment(environment: list[bytes]) -> dict[bytes, bytes]:
    return dict(variable.partition(b"=")[::2] for variable in environment)


def send_message(channel: _socket.socket, message: bytes, *fds: int) -> None:
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    channel.sendmsg([message], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if rights else [])


def connect_to_server(az_path: str, environment: list[bytes]) -> _socket.socket:
    """Returns a connection to a ready fork server, or raises OSError.

    The fork server must have been started with this process's launcher, environment, umask, ignored signals and
    resource limits. Otherwise it is replaced, for later commands to use.
    """
    directory_fd = os.open(INSTALL_DIRECTORY, os.O_RDONLY)
    fcntl.flock(directory_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    # sun_path is limited to 108 bytes.
    address = f"/proc/self/fd/{directory_fd}/socket"
    status_lines = read_file("/proc/self/status").splitlines()
    inherited = [line for line in status_lines if line.startswith((b"Umask", b"SigIgn"))]
    limits = read_file("/proc/self/limits")
    fingerprint = repr((az_path, os.stat(az_path).st_mtime_ns, sorted(environment), inherited, limits)).encode()

    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    control.setblocking(False)
    is_listening = control.connect_ex(address) == 0
    if not is_listening or read_file(FINGERPRINT_PATH) != fingerprint:
        if is_listening:
            send_message(control, b"quit")
        with open(FINGERPRINT_PATH, "wb") as file:
            file.write(fingerprint)
        start_server(az_path, address, environment)
        raise ConnectionError("the fork server is still starting")

    connection, server_end = _socket.socketpair()
    send_message(control, b"c", server_end.fileno())
    server_end.close()
    connection.settimeout(READY_TIMEOUT_SECONDS)
    if connection.recv(64) != b"ready\n":
        raise ConnectionError("the fork server has exited")
    connection.settimeout(None)
    return connection


def run_in_fork_server(az_path: str, environment: list[bytes]) -> None:
    """Exits with the command's status. Returns, or raises OSError, only if the command was not started."""
    # A fork receives only descriptors 0 to 2, which must be open. `@<(...)` needs another descriptor.
    if not all(map(os.get_inheritable, range(3))) or any("/fd/" in argument for argument in sys.argv[1:]):
        return
    # `az ... &` ignores SIGINT, which changes the fingerprint but should not restart the fork server.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return
    server_variables = [variable for variable in environment if not variable.startswith(PER_COMMAND_VARIABLES)]
    connection = connect_to_server(az_path, server_variables)
    command_variables = [variable for variable in environment if variable.startswith(PER_COMMAND_VARIABLES)]
    request = b"\0".join([os.getcwdb(), *command_variables, b"", *map(os.fsencode, sys.argv[1:])])
    send_message(connection, b"%08d" % len(request), 0, 1, 2)
    connection.sendall(request)
    with open(connection.fileno(), "rb", closefd=False) as responses:
        response = responses.readline()
        if not response.startswith(b"started "):
            return
        pid = int(response.split()[1])
        try:
            for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
                signal.signal(signal_number, lambda received, _: forward_signal(pid, received))
            exit_code = int(responses.readline().split()[1])
        except (OSError, IndexError):
            exit_code = -signal.SIGKILL  # The fork server exited, and PR_SET_PDEATHSIG killed the fork.
    exit_with_code(exit_code)


def forward_signal(pid: int, signal_number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, signal_number)
    except OSError:
        pass


def exit_with_code(exit_code: int) -> None:
    """Exits with exit_code, or raises the signal -exit_code if it is negative."""
    try:
        if exit_code < 0:
            if exit_code != -signal.SIGKILL:
                signal.signal(-exit_code, signal.SIG_DFL)
            os.kill(os.getpid(), -exit_code)
    finally:
        os._exit(exit_code if exit_code >= 0 else 128 - exit_code)


def main() -> None:
    # Python may have added variables to os.environ.
    environment = read_file("/proc/self/environ").split(b"\0")[:-1]
    candidates = (os.path.join(directory, "az") for directory in os.environ.get("PATH", "").split(":"))
    az_path = next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)
    if az_path is None:
        print("bash: az: command not found", file=sys.stderr)
        sys.exit(127)
    try:  # noqa: SIM105
        run_in_fork_server(az_path, environment)
    except OSError:
        pass
    # Python ignores SIGPIPE and SIGXFSZ, and az would inherit that disposition.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execve(az_path, [az_path, *sys.argv[1:]], parse_environment(environment))
    except OSError:
        # Bash runs a script that has no #! line itself, and prints its usual message for other errors.
        os.execve("/bin/bash", ["bash", "-c", '"$0" "$@"', az_path, *sys.argv[1:]], parse_environment(environment))


main()
