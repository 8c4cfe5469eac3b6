"""Common loopback socket operations. The output must be the same with and without the sandbox."""

import asyncio
import errno
import http.server
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import urllib.request

LISTEN_ADDRESS = ("127.0.0.1", 0)


def get_errno_name(action, *args):
    try:
        action(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "none"


def check_addresses():
    with socket.create_server(LISTEN_ADDRESS) as server, socket.create_connection(server.getsockname()) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection, peer = server.accept()
        client.sendall(b"question")
        client.shutdown(socket.SHUT_WR)
        client_address_matches = peer == client.getsockname() == connection.getpeername()
        server_address_matches = client.getpeername() == connection.getsockname()
        matches = client_address_matches, server_address_matches
        return (
            matches,
            connection.makefile().read(),
            get_errno_name(server.getpeername),
            get_errno_name(client.connect, peer),
        )


def check_port_reuse():
    with socket.socket() as probe:
        probe.bind(LISTEN_ADDRESS)
        free_address = probe.getsockname()
    with socket.create_server(free_address):
        bind_error = get_errno_name(socket.socket().bind, free_address)
    return bind_error, get_errno_name(socket.create_connection, free_address)


def check_readiness():
    with socket.create_server(LISTEN_ADDRESS, backlog=200) as server:
        server.setblocking(False)
        clients = [socket.create_connection(server.getsockname()) for _ in range(100)]
        accepted_count = 0
        while select.select([server], [], [], 0)[0]:
            server.accept()
            accepted_count += 1
        return accepted_count == len(clients), get_errno_name(server.accept)


def check_interrupted_accept():
    def interrupt(*_):
        raise OSError(errno.ETIME, "")

    signal.signal(signal.SIGALRM, interrupt)
    with socket.create_server(LISTEN_ADDRESS) as server:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        signal_error = get_errno_name(server.accept)
        threading.Timer(0.1, server.shutdown, [socket.SHUT_RDWR]).start()
        return signal_error, get_errno_name(server.accept)


def check_forked_server():
    server = socket.create_server(LISTEN_ADDRESS)
    address = server.getsockname()
    if os.fork() == 0:
        server.accept()[0].sendall(b"from the child")
        os._exit(0)
    server.close()
    return socket.create_connection(address).recv(99), os.wait()[1]


def check_subprocess_client():
    class QuietHandler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(LISTEN_ADDRESS, QuietHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://localhost:{server.server_port}/{sys.argv[0]}"
    return urllib.request.urlopen(url).read() == subprocess.check_output(["curl", "-sS", url])


async def check_event_loop():
    def send_payload(_, writer):
        writer.write(b"x" * 2**22)
        writer.close()

    server = await asyncio.start_server(send_payload, *LISTEN_ADDRESS)
    reader, _writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    return len(await reader.read())


def check_many_connections():
    with socket.create_server(LISTEN_ADDRESS) as server:
        for _ in range(4500):
            socket.socket().close()
            with socket.create_connection(server.getsockname()):
                server.accept()[0].close()
    return "done"


CHECKS = (
    check_addresses,
    check_port_reuse,
    check_readiness,
    check_interrupted_accept,
    check_forked_server,
    check_subprocess_client,
    check_many_connections,
)
for check in CHECKS:
    print(check.__name__, check())
print(asyncio.run(check_event_loop()))
