"""A span's class and service. Ids in names make no class, and a call counts to the service that was called."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from compcate.traces.span import Kind, says_nothing
from compcate.traces.tree import Request, is_remote

Label = tuple[str, str, str]
"""A span's service, an operation, and the form of its class's name, in which {} stands for that operation."""

ID = "{id}"
OTHER = "other operations"
MAX_NAME = 120
_MANY_VALUES = 100  # of one segment of a path: no service has so many routes side by side
_SOME_VALUES = 12  # are enough where most are seen once or twice
_QUERY = re.compile(r"(?<=[\w/])\?\S+")
_IDS = re.compile(
    r"""
    '[^']*'                                                 # a literal in SQL
    | [\w.+-]+(?:@|%40)[\w-]+\.[\w.-]+                      # an email address
    | (?<![^\W_])(?:
        [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}         # a UUID
        | (?<![a-z]\.)(?<!\bv\d\.)\d+(?:[-.:]\d+)*          # a number, date or address, but not a version
        | (?=[a-f]*\d)[0-9a-f]{7,}                          # hex
        | [a-z]*\d{3,}[a-z0-9]*                             # a code such as G1234
        | (?=(?:[a-z]*\d+[a-z]){3})[a-z0-9]{10,}            # a random token
    )(?![^\W_])
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LISTS = re.compile(r"\{id\}(?:, ?\{id\})+")


def labels(request: Request) -> tuple[list[Label], list[int]]:
    """Each span's label, and the row of the span that it stands for: its callee's if it is a call, else its own."""
    spans, parent = request.spans, request.parent
    children = Counter(parent)
    stands_for = list(range(len(spans)))
    for row in range(len(spans) - 1, 0, -1):
        above = parent[row]
        caller = spans[above]
        if above and not spans[row].follows and is_remote(spans[row], caller):
            # Without kinds, a call is known by its one child in another service, and by not being an entry itself.
            plain = caller.kind == Kind.UNKNOWN and children[above] == 1 and not is_remote(caller, spans[parent[above]])
            if caller.kind == Kind.CLIENT or plain:
                stands_for[above] = row
    found = []
    for row, span in enumerate(spans):
        if (callee := stands_for[row]) != row:
            found.append((spans[callee].service, spans[callee].name, "call to {}"))
        elif span.peer and span.peer != span.service and row and not children[row]:
            found.append((span.peer, span.name, "{} from " + span.service))
        else:
            found.append((span.service, span.name, "{}"))
    if says_nothing(spans[0].name):  # as at a gateway: the endpoint is where the request went next
        entries = (row for row in range(1, len(spans)) if is_remote(spans[row], spans[parent[row]]))
        if named := next((spans[row].name for row in entries if not says_nothing(spans[row].name)), None):
            found[0] = (spans[0].service, named, "{}")
    return found, stands_for


def class_names(counts: Mapping[Label, int], most: int) -> tuple[dict[Label, str], int]:
    """Each label's class, of which there are at most `most`, and how many rare ones were joined to keep to that."""
    seen = Counter[str]()
    plain = {name: without_ids(name) for name in {name for _, name, _ in counts}}
    for (_, name, form), count in counts.items():
        seen[plain[name]] += count * (form == "{}")
    templates = _templates(seen)
    names = {
        (service, name, form): f"{service}: {form.replace('{}', templates[plain[name]], 1)}"
        for service, name, form in counts
    }
    sizes = Counter[str]()
    for label, name in names.items():
        sizes[name] += counts[label]
    if len(sizes) <= most:
        return names, 0
    room = max(most - len({service for service, _, _ in counts}), 0)
    kept = set(sorted(sizes, key=lambda name: (-sizes[name], name))[:room])
    joined = {label: name if name in kept else f"{label[0]}: {OTHER}" for label, name in names.items()}
    return joined, len(sizes) - room


def without_ids(name: str) -> str:
    """`GET /orders/8123?page=2` becomes `GET /orders/{id}`."""
    name = _QUERY.sub("", " ".join(name[: 10 * MAX_NAME].split()))
    return _LISTS.sub(ID, _IDS.sub(ID, name))[:MAX_NAME].strip() or "unnamed"


def _templates(counts: Mapping[str, int]) -> dict[str, str]:
    """Paths that differ in one segment, in very many ways, become one: `/users/ada` is `/users/{id}`."""
    paths = {name: name.split("/") for name in counts}
    for position in range(1, max(map(len, paths.values()), default=0)):
        values: dict[Sequence[str], Counter[str]] = defaultdict(Counter)
        for name, path in paths.items():
            if len(path) > position:
                values[tuple(path[:position])][path[position]] += counts[name]
        varied = {prefix for prefix, seen in values.items() if _are_ids(seen, position)}
        for path in paths.values():
            if len(path) > position and tuple(path[:position]) in varied:
                path[position] = ID
    return {name: "/".join(path) for name, path in paths.items()}


def _are_ids(seen: Counter[str], position: int) -> bool:
    rare = sum(count <= 2 for count in seen.values())
    return len(seen) >= _MANY_VALUES or (position > 1 and len(seen) >= _SOME_VALUES and rare > 0.8 * len(seen))
