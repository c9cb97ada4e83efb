"""The domains, by name: ours, and those of installed packages. Each is imported and read when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from compcate.errors import InputError, quoted
from compcate.io.installed import Installed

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


def adopted_domain(name: str, given: Any) -> "Domain":
    """`given` is a `Domain`, or a class or function that makes one without arguments."""
    from compcate.domains.base import Domain

    if callable(given) and not isinstance(given, Domain):
        try:
            given = given()
        except Exception as error:
            raise InputError(f"{name} failed when called without arguments. {type(error).__name__}: {error}") from error
    if not isinstance(given, Domain):
        raise InputError(f"{name} is a {type(given).__name__}, not a Domain. For a table, use compcate.read_domain.")
    return given


_INSTALLED = Installed("compcate.domains", adopted_domain, DOMAINS)


def domain_names() -> list[str]:
    """Ours, and then the installed ones."""
    return [*DOMAINS, *_INSTALLED]


def get_domain(domain: "str | Domain") -> "Domain":
    """A domain by one of `domain_names`. One that was made at run time stands for itself."""
    if not isinstance(domain, str):
        return adopted_domain(getattr(domain, "__name__", "The domain"), domain)
    if domain in _INSTALLED:
        return _INSTALLED[domain]
    if domain not in DOMAINS:
        raise InputError(f"There is no domain {quoted(domain)}. Choose from: {', '.join(domain_names())}.")
    module, name = DOMAINS[domain].split(":")
    return getattr(import_module(f"compcate.domains.{module}"), name)
