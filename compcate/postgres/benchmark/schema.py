"""What the query generator knows of the tables in site.sql.

In an expression, `@` stands for the table's alias, and a name in braces for a constant drawn for each query.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    shown: tuple[str, ...]
    measures: tuple[str, ...]
    groups: tuple[str, ...]
    filters: tuple[str, ...]
    lookups: tuple[str, ...]  # filters that leave few rows


@dataclass(frozen=True)
class ForeignKey:
    child: str
    column: str
    parent: str


_PERIODS = ("date_trunc('month', @.created)", "extract(year from @.created)", "@.created::date")
_DATES = ("@.created >= '{day}'", "@.created < '{day}'", "@.created between '{day}' and date '{day}' + {days}")

TABLES = {
    "users": Table(
        shown=("@.id", "@.name", "@.reputation", "@.country", "@.about"),
        measures=("@.reputation", "@.profile_views"),
        groups=("@.id", "@.name", "@.country", "@.reputation / 100", _PERIODS[1]),
        filters=(
            "@.reputation > {large}",
            "@.reputation <= {large}",
            "@.country = '{country}'",
            "lower(@.country) like '%an%'",
            "@.about is not null",
            "@.about ilike '%{word}%'",
            *_DATES[:2],
        ),
        lookups=("@.id = {user}", "@.id between {user} and {user} + {small}", "@.reputation > 2000 + {large}"),
    ),
    "posts": Table(
        shown=("@.id", "@.title", "@.score", "@.created", "@.views", "left(@.body, 80)", "@.body"),
        measures=("@.score", "@.views", "@.answers", "length(@.body)"),
        groups=("@.id", "@.owner_id", "@.kind", "@.score", "@.parent_id", *_PERIODS),
        filters=(
            "@.kind = 'question'",
            "@.kind = 'answer'",
            "@.score >= {small}",
            "@.score < 0",
            "@.views > {large}",
            "@.kind = 'question' and @.answers = 0",
            "not @.closed",
            "@.title ilike '%{word}%'",
            "@.body like '%{word} {other_word}%'",
            "(@.score > {small} or @.views > {large})",
            "length(@.body) < 60 + {large}",
            *_DATES,
        ),
        lookups=("@.owner_id = {user}", "@.parent_id = {post}", "@.score > 30 + {small}", "@.id = {post}"),
    ),
    "comments": Table(
        shown=("@.id", "@.body", "@.score", "@.created"),
        measures=("@.score", "length(@.body)"),
        groups=("@.user_id", "@.post_id", "@.score", "extract(hour from @.created)", *_PERIODS),
        filters=("@.score > 0", "@.score >= {small}", "@.body like '%{word}%'", "@.body ~ '^({word}|how) '", *_DATES),
        lookups=("@.user_id = {user}", "@.post_id = {post}"),
    ),
    "votes": Table(
        shown=("@.id", "@.kind", "@.created", "@.post_id"),
        measures=("@.bounty", "(@.kind = 'up')::int"),
        groups=("@.post_id", "@.kind", "@.user_id", "extract(dow from @.created)", *_PERIODS),
        filters=("@.kind = '{vote}'", "@.kind in ('up', 'down')", "@.bounty > 0", "@.user_id is not null", *_DATES),
        lookups=("@.post_id = {post}", "@.created = '{day}'", "@.user_id = {user}"),
    ),
    "badges": Table(
        shown=("@.name", "@.class", "@.created", "@.user_id"),
        measures=("(@.class = 'gold')::int", "extract(year from @.created)"),
        groups=("@.name", "@.class", "@.user_id", *_PERIODS[:2]),
        filters=("@.name = 'badge {small}'", "@.class = 'gold'", "@.class <> 'bronze'", *_DATES),
        lookups=("@.user_id = {user}",),
    ),
    "tags": Table(
        shown=("@.name", "@.uses"),
        measures=("@.uses",),
        groups=("@.name", "@.id"),
        filters=("@.name like 'tag-{small}%'", "@.uses > {small}", "@.name in ('tag-{small}', 'tag-{tag}')"),
        lookups=("@.name = 'tag-{tag}'",),
    ),
    "post_tags": Table(
        shown=("@.post_id", "@.tag_id"),
        measures=("@.tag_id",),
        groups=("@.tag_id", "@.post_id"),
        filters=("@.tag_id = {tag}", "@.tag_id <= {small}"),
        lookups=("@.post_id = {post}", "@.tag_id = 100 + {small}"),
    ),
    "links": Table(
        shown=("@.post_id", "@.target_id", "@.kind"),
        measures=("@.post_id - @.target_id",),
        groups=("@.target_id", "@.kind"),
        filters=("@.kind = 'duplicate'", "@.kind = 'related'"),
        lookups=("@.target_id = {post}",),
    ),
}

# How often a query starts from each table.
POPULARITY = {"posts": 8, "users": 5, "comments": 3, "votes": 2, "badges": 2, "tags": 1, "post_tags": 1, "links": 1}

FOREIGN_KEYS = (
    ForeignKey("posts", "owner_id", "users"),
    ForeignKey("posts", "parent_id", "posts"),
    ForeignKey("comments", "post_id", "posts"),
    ForeignKey("comments", "user_id", "users"),
    ForeignKey("votes", "post_id", "posts"),
    ForeignKey("badges", "user_id", "users"),
    ForeignKey("post_tags", "post_id", "posts"),
    ForeignKey("post_tags", "tag_id", "tags"),
    ForeignKey("links", "post_id", "posts"),
    ForeignKey("links", "target_id", "posts"),
)

WORDS = ("error", "list", "query", "index", "thanks", "server", "memory", "slow", "cache", "duplicate", "deadlock")
COUNTRIES = ("United States", "India", "Germany", "Canada", "Brazil", "Japan", "Sweden")
VOTES = ("up", "down", "favorite", "close", "bounty")
