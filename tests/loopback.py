"""The hub on a real socket, in this process, for clients that bring their own HTTP."""

import threading
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from django.core.handlers.wsgi import WSGIHandler
from django.db import connection


class _Server(ThreadingMixIn, WSGIServer):
    request_queue_size = 64

    def close_request(self, request):
        connection.close()  # Each request has a thread, and each thread a connection.
        super().close_request(request)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def served():
    """Gives the hub's URL."""
    with make_server("127.0.0.1", 0, WSGIHandler(), _Server, _Quiet) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
