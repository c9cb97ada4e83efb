"""Queries drawn from a grammar: a random walk along foreign keys, random filters, and one of many forms around them.

No query is kept or dropped for its time, its plan or its effect.
"""

import random
from dataclasses import dataclass
from datetime import date, timedelta

from compcate.postgres.benchmark.schema import COUNTRIES, FOREIGN_KEYS, POPULARITY, TABLES, VOTES, WORDS, ForeignKey


@dataclass(frozen=True)
class _Rows:
    """FROM and WHERE, with the table of each alias. The first alias is where the walk began."""

    sql: str
    tables: dict[str, str]

    @property
    def first(self) -> str:
        return next(iter(self.tables))


def generate_queries(count: int, seed: int = 0) -> list[str]:
    """Distinct queries. A larger count adds to the end of the same list."""
    grammar, queries = _Grammar(random.Random(seed)), dict[str, None]()
    while len(queries) < count:
        queries[grammar.query()] = None
    return list(queries)


class _Grammar:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.aliases = 0

    def query(self) -> str:
        self.aliases = 0
        forms = {
            self.listing: 5,
            self.grouped: 6,
            self.totals: 2,
            self.distinct: 1,
            self.histogram: 2,
            self.windowed: 2,
            self.top_of_each: 1,
            self.running_total: 1,
            self.above_average: 2,
            self.joined_summaries: 2,
            self.set_operation: 2,
            self.per_row_subquery: 2,
            self.lateral: 1,
            self.link_chain: 0.3,
        }
        return self.rng.choices(list(forms), list(forms.values()))[0]()

    def listing(self) -> str:
        rows = self.rows()
        order = ", ".join(f"{column} desc" for column in self.columns(rows, "measures", 2))
        return (
            f"select {', '.join(self.columns(rows, 'shown', 5))}"
            f"\n{rows.sql}{self.maybe(0.8, f'order by {order}')}{self.limit()}"
        )

    def grouped(self) -> str:
        rows = self.rows()
        keys = self.columns(rows, "groups", 2)
        grouping = f"rollup ({', '.join(keys)})" if self.rng.random() < 0.06 else ", ".join(keys)
        having = self.maybe(0.3, f"having count(*) > {self.log_uniform(1, 20)}")
        order = self.maybe(0.8, f"order by {self.rng.choice(['1', f'{len(keys) + 1} desc'])}")
        return (
            f"select {', '.join(keys)}, {self.aggregates(rows)}"
            f"\n{rows.sql}\ngroup by {grouping}{having}{order}{self.limit()}"
        )

    def totals(self) -> str:
        rows = self.rows()
        return f"select {self.aggregates(rows)}\n{rows.sql}"

    def distinct(self) -> str:
        rows = self.rows()
        shown, key = ", ".join(self.columns(rows, "shown", 3)), self.column(rows, "groups")
        if self.rng.random() < 0.5:
            return f"select distinct {shown}\n{rows.sql}{self.limit()}"
        return f"select distinct on ({key}) {shown}\n{rows.sql}\norder by {key}, {self.column(rows, 'measures')} desc"

    def histogram(self) -> str:
        return f"select n, count(*), avg(total)\nfrom ({self.summary()}) s\ngroup by n\norder by n"

    def windowed(self) -> str:
        rows = self.rows()
        windows = ", ".join(self.window(rows) for _ in range(self.rng.randint(1, 2)))
        return (
            f"select {windows}, {', '.join(self.columns(rows, 'shown', 3))}"
            f"\n{rows.sql}{self.maybe(0.4, 'order by 1')}{self.limit()}"
        )

    def top_of_each(self) -> str:
        rows = self.rows()
        window = f"partition by {self.column(rows, 'groups')} order by {self.column(rows, 'measures')} desc"
        ranked = f"select {self.column(rows, 'shown')} as item, row_number() over ({window}) as place\n{rows.sql}"
        return f"with ranked as ({ranked})\nselect item, place from ranked where place <= {self.log_uniform(1, 10)}"

    def running_total(self) -> str:
        return (
            f"select key, n, sum(n) over (order by key), rank() over (order by total desc)"
            f"\nfrom ({self.summary()}) s{self.limit()}"
        )

    def above_average(self) -> str:
        test = self.rng.choice(["n > (select avg(n) from s)", "total >= (select max(total) / 2 from s)"])
        return f"with s as ({self.summary()})\nselect key, n, total from s where {test}\norder by n desc{self.limit()}"

    def joined_summaries(self) -> str:
        parent = self.rng.choice(["users", "posts"])
        keys = self.rng.sample([key for key in FOREIGN_KEYS if key.parent == parent], self.rng.randint(1, 3))
        alias, definitions, joins = self.alias(parent), [], []
        for number, key in enumerate(keys, 1):
            kept = self.rng.choice(["", "materialized "])
            definitions.append(f"s{number} as {kept}({self.summary(key)})")
            joins.append(f"{self.rng.choice(['join', 'left join'])} s{number} on s{number}.key = {alias}.id")
        shown = self.columns(_Rows("", {alias: parent}), "shown", 3) + [f"s{n}.n" for n in range(1, len(keys) + 1)]
        where = self.maybe(0.6, f"where {self.condition(alias, parent)}")
        return (
            f"with {', '.join(definitions)}\nselect {', '.join(shown)}\nfrom {parent} {alias} {' '.join(joins)}{where}"
            f"\norder by s1.total desc nulls last{self.limit()}"
        )

    def set_operation(self) -> str:
        parent = self.rng.choice(["users", "posts"])
        branches = []
        for key in self.rng.choices([key for key in FOREIGN_KEYS if key.parent == parent], k=self.rng.randint(2, 3)):
            rows = self.rows(key.child, most_joins=1)
            branches.append(f"select {rows.first}.{key.column} as id\n{rows.sql}")
        combined = f"\n{self.rng.choice(['union', 'union all', 'intersect', 'except'])}\n".join(branches)
        if self.rng.random() < 0.5:
            return combined
        return f"select id, count(*)\nfrom ({combined}) s\ngroup by id\norder by 2 desc{self.limit()}"

    def per_row_subquery(self) -> str:
        page, parent = self.page()
        keys = self.rng.choices([key for key in FOREIGN_KEYS if key.parent == parent], k=self.rng.randint(1, 2))
        subqueries = []
        for key in keys:
            rows = self.children(key, "page")
            subqueries.append(f"(select {self.aggregate(rows)} {rows.sql})")
        return f"select page.id, {', '.join(subqueries)}\nfrom ({page}) page"

    def lateral(self) -> str:
        page, parent = self.page()
        rows = self.children(self.rng.choice([key for key in FOREIGN_KEYS if key.parent == parent]), "page")
        best = f"select {self.column(rows, 'shown')} as item {rows.sql} order by {self.column(rows, 'measures')} desc"
        return f"select page.id, best.item\nfrom ({page}) page,\nlateral ({best} limit {self.log_uniform(1, 5)}) best"

    def link_chain(self) -> str:
        return (
            f"with recursive chain (id, steps) as (select p.id, 0 from posts p where {self.condition('p', 'posts')}\n"
            "union select l.target_id, steps + 1 from chain join links l on l.post_id = chain.id "
            f"where steps < {self.rng.randint(2, 5)})\nselect steps, count(*) from chain group by steps"
        )

    def summary(self, key: ForeignKey | None = None) -> str:
        """Rows of (key, n, total)."""
        rows = self.rows(key.child, most_joins=1) if key else self.rows()
        group = f"{rows.first}.{key.column}" if key else self.column(rows, "groups")
        return (
            f"select {group} as key, count(*) as n, sum({self.column(rows, 'measures')}) as total"
            f"\n{rows.sql}\ngroup by 1"
        )

    def page(self) -> tuple[str, str]:
        """A screenful of users or posts, as the outer side of a correlated subquery."""
        table = self.rng.choice(["users", "posts"])
        rows = self.rows(table, most_joins=0)
        order = f"order by {self.column(rows, 'measures')} desc limit {self.log_uniform(3, 50)}"
        return f"select {rows.first}.id {rows.sql} {order}", table

    def rows(self, start: str | None = None, most_joins: int = 4) -> _Rows:
        """Joins go down one path of children and up to any parent, so that no two children multiply each other."""
        table = start or self.rng.choices(list(POPULARITY), list(POPULARITY.values()))[0]
        lowest = self.alias(table)
        tables, clauses, used = {lowest: table}, [f"from {table} {lowest}"], set()
        for _ in range(min(self.rng.choices(range(5), [25, 33, 23, 13, 6])[0], most_joins)):
            steps = [(alias, key, True) for alias in tables for key in FOREIGN_KEYS if key.child == tables[alias]]
            steps += [(lowest, key, False) for key in FOREIGN_KEYS if key.parent == tables[lowest]]
            steps = [step for step in steps if step not in used]
            if not steps:
                break
            known, key, upward = step = self.rng.choice(steps)
            table = key.parent if upward else key.child
            new = self.alias(table)
            child, parent = (known, new) if upward else (new, known)
            join = "left join" if self.rng.random() < 0.2 else "join"
            clauses.append(f"{join} {table} {new} on {child}.{key.column} = {parent}.id")
            tables[new], lowest = table, lowest if upward else new
            used |= {step, (child, key, True)}
        chosen = self.rng.choices(list(tables), k=self.rng.choices(range(4), [15, 45, 28, 12])[0])
        conditions = [self.condition(alias, tables[alias]) for alias in chosen]
        if self.rng.random() < 0.22:
            alias = self.rng.choice(list(tables))
            conditions.append(self.subquery_condition(alias, tables[alias]))
        if conditions:
            clauses.append("where " + " and ".join(dict.fromkeys(conditions)))
        return _Rows("\n".join(clauses), tables)

    def children(self, key: ForeignKey, parent_alias: str) -> _Rows:
        alias = self.alias(key.child)
        also = f" and {self.fill(self.rng.choice(TABLES[key.child].filters), alias)}" * (self.rng.random() < 0.6)
        return _Rows(
            f"from {key.child} {alias} where {alias}.{key.column} = {parent_alias}.id{also}", {alias: key.child}
        )

    def condition(self, alias: str, table: str) -> str:
        choices = TABLES[table].lookups if self.rng.random() < 0.2 else TABLES[table].filters
        return self.fill(self.rng.choice(choices), alias)

    def subquery_condition(self, alias: str, table: str) -> str:
        down = [key for key in FOREIGN_KEYS if key.parent == table]
        up = [key for key in FOREIGN_KEYS if key.child == table]
        draw = self.rng.random()
        if down and draw < 0.55:
            return (
                f"{self.rng.choice(['exists', 'not exists'])}"
                f" (select 1 {self.children(self.rng.choice(down), alias).sql})"
            )
        if up and draw < 0.8:
            key = self.rng.choice(up)
            other = self.alias(key.parent)
            return (
                f"{alias}.{key.column} in (select {other}.id from {key.parent} {other} "
                f"where {self.condition(other, key.parent)})"
            )
        measure, other = self.rng.choice(TABLES[table].measures), self.alias(table)
        return f"{self.fill(measure, alias)} > (select avg({self.fill(measure, other)}) from {table} {other})"

    def window(self, rows: _Rows) -> str:
        measure = self.column(rows, "measures")
        function = self.rng.choice(["rank()", "row_number()", "ntile(10)", f"sum({measure})", f"lag({measure})"])
        partition = f"partition by {self.column(rows, 'groups')} " * (self.rng.random() < 0.7)
        return f"{function} over ({partition}order by {self.column(rows, 'measures')} desc)"

    def aggregates(self, rows: _Rows) -> str:
        return ", ".join(dict.fromkeys(self.aggregate(rows) for _ in range(self.rng.randint(1, 3))))

    def aggregate(self, rows: _Rows) -> str:
        measure = self.column(rows, "measures")
        choices = {
            "count(*)": 8,
            f"sum({measure})": 4,
            f"avg({measure})": 3,
            f"max({measure})": 2,
            f"count(distinct {self.column(rows, 'groups')})": 1.5,
            f"percentile_cont(0.5) within group (order by {measure})": 0.5,
        }
        return self.rng.choices(list(choices), list(choices.values()))[0]

    def column(self, rows: _Rows, kind: str) -> str:
        alias = self.rng.choice(list(rows.tables))
        return self.rng.choice(getattr(TABLES[rows.tables[alias]], kind)).replace("@", alias)

    def columns(self, rows: _Rows, kind: str, most: int) -> list[str]:
        return list(dict.fromkeys(self.column(rows, kind) for _ in range(self.rng.randint(1, most))))

    def alias(self, table: str) -> str:
        self.aliases += 1
        return "".join(word[0] for word in table.split("_")) + str(self.aliases)

    def limit(self) -> str:
        return self.maybe(0.5, f"limit {self.rng.choice([10, 20, 50, 100, 500])}")

    def maybe(self, chance: float, clause: str) -> str:
        return f"\n{clause}" if self.rng.random() < chance else ""

    def log_uniform(self, low: int, high: int) -> int:
        return round(low * (high / low) ** self.rng.random())

    def fill(self, expression: str, alias: str) -> str:
        return expression.replace("@", alias).format(
            small=self.log_uniform(1, 40),
            large=self.log_uniform(10, 3000),
            days=self.log_uniform(7, 700),
            user=self.log_uniform(1, 4000),
            post=self.rng.randint(1, 8000),
            tag=self.log_uniform(1, 400),
            day=date(2014, 1, 1) + timedelta(self.rng.randint(200, 3600)),
            word=self.rng.choice(WORDS),
            other_word=self.rng.choice(WORDS),
            country=self.rng.choice(COUNTRIES),
            vote=self.rng.choice(VOTES),
        )
