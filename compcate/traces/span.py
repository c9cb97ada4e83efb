"""A span, as every format's reader gives it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from sys import intern

import msgspec

Value = str | float | bool
UNKNOWN_SERVICE = "unknown service"
_PEER_KEYS = ("peer.service", "db.system.name", "db.system", "db.type")
_METHODS = ("GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS")
_PATH_KEYS = ("http.route", "url.path", "http.target", "http.path")
_SAYS_NOTHING = frozenset(
    f"{scheme} {method} {path}".replace("  ", " ").strip()
    for scheme in ("", "HTTP")
    for method in ("", *_METHODS)
    for path in ("", "/*", "/**", "*")
)


class Kind(IntEnum):
    """Numbered as in OTLP."""

    UNKNOWN = 0
    INTERNAL = 1
    SERVER = 2
    CLIENT = 3
    PRODUCER = 4
    CONSUMER = 5


KINDS: dict[object, Kind] = {
    key: kind for kind in Kind for key in (kind.value, kind.name, kind.name.lower(), f"SPAN_KIND_{kind.name}")
}


class Span(msgspec.Struct, gc=False):
    """Times are nanoseconds on the clock of the span's own host, and None where they were not recorded."""

    id: str
    parent: str  # empty at a root
    service: str
    name: str
    kind: Kind
    start: int | None
    end: int | None
    peer: str  # the service or database that a client span says it calls
    values: tuple[Value | None, ...]  # of the attributes that were asked for
    follows: bool = False  # its parent does not wait for it


@dataclass
class Collected:
    """The spans of one arm's files, by trace id."""

    wanted: tuple[str, ...]
    traces: dict[str, list[Span]] = field(default_factory=dict)
    damaged: set[str] = field(default_factory=set)  # the traces with a span that could not be read
    unreadable: list[str] = field(default_factory=list)  # the places of entries whose trace is not known
    count: int = 0

    @cached_property
    def keys(self) -> frozenset[str]:
        """The attributes that are of any use."""
        return frozenset((*self.wanted, *_PEER_KEYS, *_PATH_KEYS, "service.name"))

    def add(
        self,
        ids: tuple[str, str, str | None],
        service: object,
        name: str,
        kind: Kind,
        times: tuple[int | None, int | None],
        attributes: Mapping[str, Value | None],
        resource: Mapping[str, Value | None],
        follows: bool = False,
    ) -> None:
        """`ids` are those of the trace, the span and its parent."""
        trace, span, parent = (plain_id(text or "") for text in ids)
        if not trace or not span:
            raise msgspec.ValidationError("A span needs its own id and its trace's.")
        peer = ""
        if kind == Kind.CLIENT:
            peer = next((str(attributes[key]) for key in _PEER_KEYS if attributes.get(key)), "")
        elif says_nothing(name) and (path := next(filter(None, map(attributes.get, _PATH_KEYS)), None)):
            name = f"{name.rstrip('/* ')} {path}"
        values = tuple(attributes[key] if key in attributes else resource.get(key) for key in self.wanted)
        self.count += 1
        self.traces.setdefault(trace, []).append(
            Span(
                span,
                parent if parent.strip("0") else "",
                intern(str(service or "").strip() or UNKNOWN_SERVICE),
                intern(name),
                kind,
                *times,
                intern(peer),
                values,
                follows or kind == Kind.CONSUMER,
            )
        )

    def refuse(self, entry: msgspec.Raw | memoryview, place: str) -> None:
        """Count an entry that is not a span of its format, against its trace where it names one."""
        try:
            known = msgspec.json.decode(entry, type=_OfTrace)
        except (msgspec.DecodeError, RecursionError):
            known = _OfTrace()
        if trace := known.traceId or known.traceID:
            self.damaged.add(plain_id(trace))
        else:
            self.unreadable.append(place)


class _OfTrace(msgspec.Struct):
    traceId: str = ""
    traceID: str = ""


def plain_id(text: str) -> str:
    """Hex ids are the same in either letter case. Those in base64, which ends in =, are not."""
    return text.strip() if text.endswith("=") else text.strip().lower()


def says_nothing(name: str) -> bool:
    """Whether a span's name is only a method or a wildcard, such as `HTTP GET` or `/*`."""
    return name.upper() in _SAYS_NOTHING
