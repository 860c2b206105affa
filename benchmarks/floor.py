"""moto-kwok's HTTP server with nothing behind it: it answers each POST with the body of the last PUT."""

import sys
import threading

from moto_kwok.web.exchange import BODY
from moto_kwok.web.server import HttpServer

answer = [b""]


def application(environ, start_response):
    body = b"".join(environ[BODY].blocks())
    if environ["REQUEST_METHOD"] == "PUT":
        answer[0] = body
    start_response("200 OK", [("Content-Type", "text/xml"), ("Content-Length", str(len(answer[0])))])
    return answer


if __name__ == "__main__":
    HttpServer("127.0.0.1", int(sys.argv[-1])).start(application)
    threading.Event().wait()
