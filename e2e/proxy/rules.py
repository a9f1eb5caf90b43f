"""Which requests the proxy strikes, and how. No I/O."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

ACTIONS = {
    "kill-before": "kill the controller, and drop the request",
    "kill-after": "commit the request, and kill the controller before it has the reply",
    "kill-around": "those two in turn",
    "lose-reply": "commit the request, and close the connection",
    "hold": "keep the request, or the events of a watch, until the faults are mended",
    "mute": "let an open watch stay open, and never carry another byte",
    "cut": "close the connection",
    "truncate": "close it in the middle of the reply",
    "paginate": "ask the server for pages of two",
    "refuse": "answer with `status`; an open watch gets that as its last event",
}
ON_OPEN_WATCHES = ("mute", "cut", "refuse")

PATH = re.compile(
    r"/(?:api|apis/[^/]+)/v[^/]+(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+))?(?P<part>/[^/]+)?"
)


def describe(method: str, target: str) -> str:
    """A request as rules match it: `VERB RESOURCE[/SUBRESOURCE] [NAMESPACE/][NAME]`.

    The verb is get, list, page (of a list, after the first), watch or write. Leases and
    Events have verbs of their own, so that `write` is only what changes the pool's state.
    """
    url = urlsplit(target)
    query, path = parse_qs(url.query), PATH.fullmatch(url.path)
    if not path:
        return f"other {url.path}"
    if "watch" in query:
        verb = "watch"
    elif path["resource"] in ("leases", "events"):
        verb = path["resource"][:-1]
    elif method != "GET":
        verb = "write"
    else:
        verb = "get" if path["name"] else "page" if "continue" in query else "list"
    part = "/delete" if method == "DELETE" else path["part"] or ""
    where = "/".join(filter(None, (path["namespace"], path["name"])))
    return f"{verb} {path['resource']}{part} {where}".rstrip()


@dataclass
class Rule:
    """Of the requests that `pattern` matches, passes `skip` and strikes the next `times`."""

    action: str
    pattern: str
    skip: int = 0
    times: int | None = None
    status: int = 500
    seen: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"there is no action {self.action}")
        re.compile(self.pattern)

    def matches(self, request: str) -> bool:
        return re.match(self.pattern, request) is not None

    def strike(self, request: str) -> str | None:
        """Counts the request, and returns what to do to it."""
        if not self.matches(request):
            return None
        self.seen += 1
        nth = self.seen - self.skip
        if nth < 1 or (self.times is not None and nth > self.times):
            return None
        if self.action == "kill-around":
            return "kill-before" if nth % 2 else "kill-after"
        return self.action
