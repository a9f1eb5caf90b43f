"""Carries the controller's requests to the API server, and does to them what the rules say.

It has no credentials of its own: the server sees the controller's token.
"""

import contextlib
import json
import re
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from typing import TextIO

from rules import ON_OPEN_WATCHES, Rule, describe
from supervisor import Life, Supervisor

FORWARDED = ("Authorization", "Content-Type", "Accept", "User-Agent")


@dataclass(eq=False)
class Watch:
    request: str
    life: Life
    upstream: socket.socket
    struck_by: Rule | None = None

    def end(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.upstream, socket.SHUT_RDWR)


class Faults:
    """The rules in force, the watches that they may strike, and the record of requests."""

    def __init__(self, log: TextIO) -> None:
        self.log = log
        self.rules: list[Rule] = []
        self.watches: set[Watch] = set()
        self.changed = threading.Condition()

    def add(self, rule: Rule) -> None:
        with self.changed:
            self.rules.append(rule)
            for watch in self.watches if rule.action in ON_OPEN_WATCHES else ():
                if rule.strike(watch.request):
                    watch.struck_by = rule
                    self.note(rule.action, watch.request)
                    watch.end()

    def mend(self, action: str) -> None:
        with self.changed:
            self.rules = [rule for rule in self.rules if action and rule.action != action]
            self.changed.notify_all()

    def strike(self, request: str, life: Life) -> tuple[str | None, Rule | None]:
        with self.changed:
            if life.doomed:
                return "cut", None
            for rule in self.rules:
                if rule.action != "mute" and (action := rule.strike(request)):
                    life.doomed = action.startswith("kill")
                    self.note(action, request)
                    return action, rule
        return None, None

    def wait_while(self, is_holding: Callable[[Rule], bool]) -> None:
        with self.changed:
            self.changed.wait_for(
                lambda: not any(rule.action == "hold" and is_holding(rule) for rule in self.rules)
            )

    def add_watch(self, watch: Watch) -> None:
        """Also ends those of controllers that have died, which a quiet watch would not notice."""
        with self.changed:
            for old in [old for old in self.watches if old.life.process.returncode is not None]:
                old.end()
                self.watches.remove(old)
            self.watches.add(watch)

    def remove_watch(self, watch: Watch) -> None:
        with self.changed:
            self.watches.discard(watch)

    def note(self, outcome: object, request: str) -> None:
        with self.changed:
            print(outcome, request, file=self.log, flush=True)


def refusal(status: int) -> dict[str, object]:
    return {"kind": "Status", "code": status, "message": f"the proxy answers {status}"}


def amend_lease(body: bytes, **fields: object) -> bytes:
    lease = json.loads(body)
    lease["spec"].update(fields)
    return json.dumps(lease).encode()


class Relay(BaseHTTPRequestHandler):
    """One connection of the controller's, with one of its own to the API server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    faults: Faults
    supervisor: Supervisor
    upstream: HTTPConnection

    def relay(self) -> None:
        _, number, path = self.path.split("/", 2)
        self.path, self.life = "/" + path, self.supervisor.life(int(number))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.what = describe(self.command, self.path)
        action, rule = self.faults.strike(self.what, self.life)

        if action == "hold":
            self.faults.wait_while(lambda each: each is rule)
        elif action == "paginate":
            self.path = re.sub(r"\blimit=\d+", "limit=2", self.path)

        if rule and action == "refuse":
            self.answer(rule.status, json.dumps(refusal(rule.status)).encode(), retry_after="1")
        elif action in ("cut", "kill-before"):
            self.hang_up(action)
        else:
            self.pass_on(action)

    def hang_up(self, action: str) -> None:
        if action.startswith("kill"):
            self.life.process.kill()
        self.close_connection = True

    def pass_on(self, action: str | None) -> None:
        try:
            reply = self.ask()
            if self.what.startswith("watch") and reply.status == 200:
                self.stream(reply)
                return
            body = self.favour(reply.status, reply.read())
        except (OSError, HTTPException):
            self.hang_up(action or "cut")
            return
        if action in ("kill-after", "lose-reply"):
            self.hang_up(action)
        else:
            self.close_connection |= action == "truncate"
            length = len(body) // 2 if action == "truncate" else None
            self.answer(reply.status, body, reply.getheader("Retry-After"), length)

    def ask(self) -> HTTPResponse:
        # So that no replica in the cluster takes over, however long a fault lasts.
        if self.what.startswith("lease") and self.command == "PUT":
            self.body = amend_lease(self.body, leaseDurationSeconds=600)
        headers = {name: self.headers[name] for name in FORWARDED if name in self.headers}
        self.upstream.request(self.command, self.path, self.body, headers)
        reply = self.upstream.getresponse()
        self.faults.note(reply.status, self.what)
        return reply

    def favour(self, status: int, body: bytes) -> bytes:
        """Shows a new controller the Lease as vacant, so that it leads at once."""
        if not self.what.startswith("lease") or status != 200 or self.life.has_led:
            return body
        self.life.has_led = self.command == "PUT"
        return body if self.life.has_led else amend_lease(body, holderIdentity="")

    def answer(
        self, status: int, body: bytes, retry_after: str | None, length: int | None = None
    ) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        if retry_after and status == 429:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body[:length])

    def stream(self, reply: HTTPResponse) -> None:
        watch = Watch(self.what, self.life, self.upstream.sock)
        self.faults.add_watch(watch)
        self.send_response_only(200)
        self.send_header("Connection", "close")
        self.end_headers()
        with contextlib.suppress(OSError, HTTPException):
            for event in reply:
                self.faults.wait_while(lambda rule: rule.matches(self.what))
                if watch.struck_by:
                    break
                self.wfile.write(event)
        self.faults.remove_watch(watch)

        if watch.struck_by and watch.struck_by.action == "refuse":
            last = {"type": "ERROR", "object": refusal(watch.struck_by.status)}
            self.wfile.write(json.dumps(last).encode() + b"\n")
        elif watch.struck_by and watch.struck_by.action == "mute":
            self.rfile.read(1)  # until the controller gives up
