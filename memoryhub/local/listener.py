"""The web server's socket. The supervisor holds it, so a busy port shows at once and restarts drop no one."""

import errno
import socket
from dataclasses import dataclass

from memoryhub.local.errors import StartError

_EVERY_INTERFACE = {"0.0.0.0", "::"}


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    host: str

    @property
    def allowed_host(self) -> str:
        """What the Host header of a request may be, in the form of Django's ALLOWED_HOSTS."""
        if self.host in _EVERY_INTERFACE:
            return "*"
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(self.host, self.allowed_host)
        return f"http://{host}:{self.socket.getsockname()[1]}"


def listen(host: str, port: int) -> Listener:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return Listener(socket.create_server((host, port), family=family), host)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise StartError(f"Port {port} is already in use. Choose another with --port.") from error
        raise StartError(f"Cannot listen on {host}, port {port} ({error}).") from error
