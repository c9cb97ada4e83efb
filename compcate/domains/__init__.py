"""The domains, by name. Each one's module is imported, and its recording read, when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from compcate.errors import InputError, quoted

if TYPE_CHECKING:
    from compcate.domains.base import Domain

# "module:NAME", below compcate.domains. The first is the default.
DOMAINS: dict[str, str] = {
    "manufacturing": "manufacturing:MANUFACTURING",
    "sequential": "synthetic:SEQUENTIAL",
    "branching": "synthetic:BRANCHING",
    "parallel": "synthetic:PARALLEL",
    "queries": "queries:QUERIES",
    "query-settings": "queries:QUERY_SETTINGS",
    "matrices": "matrices:MATRICES",
    "microservices": "microservices:MICROSERVICES",
}
DEFAULT_DOMAIN = next(iter(DOMAINS))


def get_domain(domain: "str | Domain") -> "Domain":
    """A domain by its name in `DOMAINS`. One that was made at run time stands for itself."""
    if not isinstance(domain, str):
        return domain
    if domain not in DOMAINS:
        raise InputError(f"There is no domain {quoted(domain)}. Choose from: {', '.join(DOMAINS)}.")
    module, name = DOMAINS[domain].split(":")
    return getattr(import_module(f"compcate.domains.{module}"), name)
