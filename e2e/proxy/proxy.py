"""Usage: proxy.py DIRECTORY SERVER COMMAND...

Runs COMMAND, a controller, behind a proxy on loopback that injects faults between it and the API
server at the URL SERVER. DIRECTORY has that server's `ca.crt`, the proxy's own `proxy.crt` and
`proxy.key`, and the controller's `token`. It gets:

  address          of the proxy, once it listens
  requests.log     a line for each fault and each of the server's answers, with the request
  controller.log

Orders are POSTs to /order/NAME, with a JSON body:

  fault            the fields of a Rule
  mend             ends the faults with this action, or with "" all
  restart          kills the controller, and starts it with this list of further flags
  freeze, thaw     stops it and starts a successor; lets it go on
"""

import contextlib
import json
import signal
import ssl
import sys
import threading
from http.client import HTTPSConnection
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from relay import Faults, Relay
from rules import Rule
from supervisor import Supervisor


class Handler(Relay):
    server_address: str
    trust: ssl.SSLContext

    def handle(self) -> None:
        self.upstream = HTTPSConnection(self.server_address, context=self.trust)
        with contextlib.closing(self.upstream), contextlib.suppress(OSError):
            super().handle()

    def do_POST(self) -> None:
        if not self.path.startswith("/order/"):
            self.relay()
            return
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        orders = {
            "fault": lambda: self.faults.add(Rule(**body)),
            "mend": lambda: self.faults.mend(body),
            "restart": lambda: self.supervisor.restart(body),
            "freeze": self.supervisor.freeze,
            "thaw": self.supervisor.thaw,
        }
        orders[self.path.removeprefix("/order/")]()
        self.answer(200, b"", None)

    do_GET = do_PUT = do_PATCH = do_DELETE = Relay.relay


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main(directory: Path, server: str, command: list[str]) -> None:
    stopped = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopped.set())

    with Server(("127.0.0.1", 0), Handler) as proxy, open(directory / "requests.log", "a") as log:
        address = f"https://127.0.0.1:{proxy.server_port}"
        identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        identity.load_cert_chain(directory / "proxy.crt", directory / "proxy.key")
        proxy.socket = identity.wrap_socket(proxy.socket, True, do_handshake_on_connect=False)
        Handler.server_address = urlsplit(server).netloc
        Handler.trust = ssl.create_default_context(cafile=directory / "ca.crt")
        Handler.faults = Faults(log)
        Handler.supervisor = Supervisor(command, directory, address)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        Handler.supervisor.start()
        (directory / "address").write_text(address)
        stopped.wait()
        Handler.faults.mend("")
        Handler.supervisor.stop()


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
