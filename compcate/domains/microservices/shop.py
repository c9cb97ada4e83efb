"""A web shop's services: the operations that they offer, and the tree of spans that each request makes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

DATABASE = "postgresql"
MAX_ITEMS = 8
_NETWORK_MS = 0.8
_FAILS = 0.15  # the chance that an attempt at an operation that is retried fails
_MOST_ATTEMPTS = 3
_SIGNED_IN = 0.6  # the share of product pages that check a session


@dataclass(frozen=True)
class Operation:
    """One class of span. Its own work takes ms + per_item * items on average, and is lognormal.

    A span's children run in the order of their `stage`. Those of one stage run side by side, unless they are retries.
    """

    service: str
    name: str
    ms: float
    per_item: float = 0.0
    stage: int = 1
    retried: bool = False
    spread: float = 0.3  # of the logarithm
    caller: str = ""  # of a query: the service that sends it
    is_call: bool = False  # the client's side of the operation of this service and name

    @property
    def component(self) -> str:
        """The class, as the reader of traces names it."""
        name = f"call to {self.name}" if self.is_call else self.name
        return f"{self.service}: {name} from {self.caller}" if self.caller else f"{self.service}: {name}"

    @property
    def call(self) -> "Operation":
        return Operation(self.service, self.name, _NETWORK_MS, 0, self.stage, self.retried, 0.4, is_call=True)


SESSION = Operation("gateway", "GET /session", 1.5)
SEARCH = Operation("gateway", "GET /search", 2, 0.3)
PRODUCT = Operation("gateway", "GET /products/{id}", 3)
CART = Operation("gateway", "GET /cart", 2, 0.3)
CHECKOUT = Operation("gateway", "POST /checkout", 3)
ENDPOINTS = (SESSION, SEARCH, PRODUCT, CART, CHECKOUT)

VERIFY = Operation("auth", "verify", 3, stage=0)
FIND = Operation("catalog", "find", 14, 3)
DESCRIBE = Operation("catalog", "describe", 6)
REVIEWS = Operation("reviews", "list", 16, 1.5, spread=0.5)
QUOTE = Operation("pricing", "quote", 6, 1, stage=1, spread=0.4)
BASKET = Operation("cart", "load", 3, 0.4)
ORDER = Operation("orders", "create", 5, 0.5)
RESERVE = Operation("inventory", "reserve", 4, 0.8, stage=2, retried=True)
CHARGE = Operation("payment", "charge", 25, stage=3, retried=True, spread=0.5)
_SERVED = (VERIFY, FIND, DESCRIBE, REVIEWS, QUOTE, BASKET, ORDER, RESERVE, CHARGE)

PRODUCTS = Operation(DATABASE, "SELECT products", 4, caller="catalog")
RATINGS = Operation(DATABASE, "SELECT reviews", 5, caller="reviews")
LINES = Operation(DATABASE, "SELECT carts", 3, stage=0, caller="cart")
STOCK = Operation(DATABASE, "UPDATE stock", 4, caller="inventory")
SAVE = Operation(DATABASE, "INSERT orders", 5, stage=4, caller="orders")
QUERIES = (PRODUCTS, RATINGS, LINES, STOCK, SAVE)

OPERATIONS = {each.component: each for each in (*ENDPOINTS, *_SERVED, *(each.call for each in _SERVED), *QUERIES)}
SERVICES = tuple(dict.fromkeys(each.service for each in (*ENDPOINTS, *_SERVED)))

USUAL_MIX = (0.15, 0.25, 0.30, 0.15, 0.15)  # the share of each of ENDPOINTS
SALE_MIX = (0.10, 0.15, 0.30, 0.20, 0.25)
RELEASE: Mapping[str, float] = {"pricing": 2.0, "catalog": 0.8}
"""By service, how many times as long its own work takes in version 2."""


@dataclass(frozen=True)
class Request:
    """Spans, with each parent before its children."""

    operations: list[Operation]
    parent: list[int]
    items: float  # in the basket, or on the page


def draw_requests(count: int, mix: tuple[float, ...], rng: np.random.Generator) -> list[Request]:
    endpoints, items = rng.choice(len(ENDPOINTS), count, p=mix), np.minimum(rng.geometric(0.35, count), MAX_ITEMS)
    return [_request(ENDPOINTS[endpoint], int(size), rng) for endpoint, size in zip(endpoints, items, strict=True)]


def _request(endpoint: Operation, items: int, rng: np.random.Generator) -> Request:
    request = Request([endpoint], [-1], items)

    def add(operation: Operation, parent: int) -> int:
        request.operations.append(operation)
        request.parent.append(parent)
        return len(request.parent) - 1

    def call(operation: Operation, caller: int, query: Operation | None = None) -> int:
        attempts = min(int(rng.geometric(1 - _FAILS)), _MOST_ATTEMPTS) if operation.retried else 1
        for _ in range(attempts):
            served = add(operation, add(operation.call, caller))
            if query:
                add(query, served)
        return served

    def load_basket(caller: int) -> None:
        basket = call(BASKET, caller, LINES)
        for _ in range(items):
            call(QUOTE, basket)

    if endpoint in (SESSION, CART, CHECKOUT) or (endpoint == PRODUCT and rng.random() < _SIGNED_IN):
        call(VERIFY, 0)
    if endpoint == SEARCH:
        call(FIND, 0, PRODUCTS)
    elif endpoint == PRODUCT:
        call(DESCRIBE, 0, PRODUCTS)
        call(REVIEWS, 0, RATINGS)
        call(QUOTE, 0)
    elif endpoint == CART:
        load_basket(0)
    elif endpoint == CHECKOUT:
        order = call(ORDER, 0)
        load_basket(order)
        call(RESERVE, order, STOCK)
        call(CHARGE, order)
        add(SAVE, order)
    return request
