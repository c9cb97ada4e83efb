import pytest

from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.postgres.collect.sql import read_statements


def statements(text):
    return read_statements(Upload("w.sql", text.encode()))


def test_semicolons_in_quotes_and_comments_do_not_end_a_statement():
    expected = [
        "select 'a;''b', \"c;d\"",
        r"select E'\';', '\'",
        "select $x$ ; $$ ; $x$, a$b$c",
        "select /* ; /* ; */ ' */ 1 -- it's;\n+ 2",
    ]
    assert [statement.sql for statement in statements(";\r\n;".join(expected))] == expected


def test_statements_are_named_by_a_comment_or_by_their_place():
    found = statements("\ufeff-- name: top\nselect 1;\n\n-- a remark\nselect 2;\n-- the end")
    assert [(statement.name, statement.line) for statement in found] == [("top", 2), ("q2", 5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("select 1;\nselect 'a;", "line 2: .*never closed"),
        ("select $$a", "line 1: .*never closed"),
        ("select 1; /* /* */", "never closed"),
        ("\\timing\nselect 1", "line 1: .*psql"),
        ("-- name: a\nselect 1;\n-- name: a\nselect 2", "line 4: .*used twice"),
        ("-- nothing", "no SQL statement"),
    ],
)
def test_a_damaged_workload_gets_its_place_and_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        statements(text)
