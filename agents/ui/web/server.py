"""Listening for browsers."""

import socket
from collections.abc import Callable, Sequence

import uvicorn

from gaps_env.checks import InputError, check_int

from ..session import Session
from .app import make_app

USUAL_PORT = 8052
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_EVERY_INTERFACE = ("", "0.0.0.0", "::")


class Server:
    """It listens as soon as it is made, so `address` can be opened before `run` is called."""

    def __init__(
        self,
        new_session: Callable[[], Session],
        agent_name: str,
        host: str = "127.0.0.1",
        port: int | None = None,
        other_names: Sequence[str] = (),
    ) -> None:
        if any("*" in name for name in other_names):
            raise InputError("give each allowed host's name in full, with no *")
        self._socket = _listen(host, port)
        # Connections inherit this. Without it, each reply's body waits 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = socket.gethostname() if host in _EVERY_INTERFACE else host
        name = f"[{name}]" if ":" in name else name
        self.address = f"http://{name}:{self._socket.getsockname()[1]}/"
        app = make_app(new_session, agent_name, [*_LOOPBACK, name, *other_names])
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C, or until another thread calls `stop`."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int | None) -> socket.socket:
    """With no port given, the usual one, or any free one if that is taken."""
    number = USUAL_PORT if port is None else check_int("port", port, 0, 65535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, number), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
