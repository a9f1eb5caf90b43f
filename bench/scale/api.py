"""A lean client of the API server, since the load generator shares two cores with it."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Object = dict[str, Any]
ONLY_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
WRITERS = 16
KEEP_SECONDS = 30  # the server closes a connection that has been idle for 90


class Api:
    def __init__(self, address: str, pki: str) -> None:
        self.address = address
        self.tls = ssl.create_default_context(cafile=f"{pki}/ca.crt")
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.tls.load_cert_chain(f"{pki}/admin.crt", f"{pki}/admin.key")
        self.own = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.address, context=self.tls, timeout=300)

    def call(self, method: str, path: str, body: Object | None = None) -> bytes:
        if time.monotonic() > getattr(self.own, "stale_at", 0):
            self.own.connection = self.connect()
        self.own.stale_at = time.monotonic() + KEEP_SECONDS
        kind = "merge-patch+json" if method == "PATCH" else "json"
        while True:
            self.own.connection.request(
                method, path, body and json.dumps(body), {"Content-Type": f"application/{kind}"}
            )
            reply = self.own.connection.getresponse()
            text: bytes = reply.read()
            if reply.status < 300:
                return text
            if reply.status != 429:
                raise RuntimeError(f"{method} {path}: {reply.status} {text[:500]!r}")
            time.sleep(1)

    def get(self, path: str) -> Object:
        found: Object = json.loads(self.call("GET", path))
        return found

    def watch(self, path: str, accept: str = "application/json") -> Iterator[bytes]:
        """The events from now on, each as its line. It has begun when this returns."""
        start = self.get(f"{path.partition('?')[0]}?limit=1")["metadata"]["resourceVersion"]

        def lines_after(version: str) -> Iterator[bytes]:
            connection = self.connect()
            url = f"{path}&watch=1&resourceVersion={version}"
            connection.request("GET", url, headers={"Accept": accept})
            return iter(connection.getresponse().readline, b"")

        def follow(lines: Iterator[bytes], version: str) -> Iterator[bytes]:
            """The server ends a watch that falls behind."""
            while True:
                line = b""
                for line in lines:
                    if line.startswith(b'{"type":"ERROR"'):
                        raise SystemExit(f"watch {path}: {line!r}")
                    yield line
                if line:
                    version = json.loads(line)["object"]["metadata"]["resourceVersion"]
                lines = lines_after(version)

        return follow(lines_after(start), start)


def side_by_side(work: Callable[[int], object], numbers: Iterable[int]) -> None:
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(work, numbers))


def wait_until(what: str, holds: Callable[[], bool], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"not within {seconds} s: {what}")
        time.sleep(0.5)
