import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compcate.diagrams import parse_diagram
from compcate.em4ci.samples import Reading, read_observations, read_samples
from compcate.errors import CompcateError, InputError
from compcate.io.files import Upload

PAIR = parse_diagram("X -> Y")
CLEAN = "X,Y\n0,no\n0,yes\n1,yes\n1,yes\n1,yes\n0,no\n1,no\n1,no\n"


def read(text, diagram=PAIR, **reading):
    return read_samples(Upload("s.csv", text.encode() if isinstance(text, str) else text), diagram, Reading(**reading))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Survey of 2024\n\n" + CLEAN.replace("X,Y", " x,y ")).encode("utf-8-sig"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("1,no", "1.0,No", 1).replace("0,yes", "0.00,YES"),
        CLEAN.replace(",", ";").replace("1;no", "1,0;no").replace("\n", "\r\n"),
        CLEAN + "NA,N/A\nNaN,\n",
        CLEAN + "Total,4\n",
        CLEAN + "5,\n",
        CLEAN.replace("X,Y\n", "X,Y\nmg,yes/no\n"),
        "X,Y,n\n-,-,-\n0,no,2\n0,yes.,1\n1,no,2\n1,yes,3\n",
        "X,Y,n\n0,no,2\n0,yes,1\n1,no,2\n1,yes,3\n",
        "X,Y,Freq\n0,no,2\n0,yes,1\n0,Sum,3\n1,no,2\n1,yes,3\n1,Sum,5\nSum,no,4\nSum,yes,4\nSum,Sum,8\n",
        "X,Y,count\n0,no,2\n0,yes,1\n1,no,2\n1,yes,3\nTotal,,8\n",
        "sex,X,Y,count\nf,0,no,2\nf,0,yes,1\nm,1,no,2\nm,1,yes,3\nf,1,yes,0\n",
    ],
)
def test_samples_read_alike_however_they_were_saved(text):
    samples = read(text)
    assert samples.states == {"X": ("0", "1"), "Y": ("no", "yes")}
    assert samples.size == 8 and samples.tally(["X", "Y"]).tolist() == [[2, 1], [2, 3]]


def test_what_only_looks_like_a_total_a_count_or_a_second_spelling_is_kept():
    assert read("X,Y\npartial,0\npartial,1\npartial,0\ntotal,1\n").size == 4
    assert read("X,Y,n\npartial,0,5\npartial,1,7\ntotal,0,9\ntotal,1,3\n").size == 24
    assert read("X,Y,n\n0,0,5\n0,0,7\n1,1,2\n").size == 3
    assert read("X,Y\nAA,None\nAa,01\naa,1\n").states == {"X": ("AA", "Aa", "aa"), "Y": ("01", "1", "None")}
    assert read("X,Y\n1,a\n1.0,b\n2,a\n", as_typed=("X",)).states["X"] == ("1", "1.0", "2")


def test_a_diagram_that_declares_both_spellings_keeps_them_apart():
    bif = """variable X { type discrete [3] { a, A, NA }; } variable Y { type discrete [2] { No, Yes }; }
    probability (X) { table .2 .3 .5; } probability (Y) { table .5 .5; }"""
    samples = read("X,Y\na,no\nA,yes\nNA,YES\n", parse_diagram(bif))
    assert samples.states == {"X": ("A", "a", "NA"), "Y": ("No", "Yes")}


def test_na_beside_words_is_asked_about():
    text = "X,Y\nEU,1\nNA,0\nAS,-99\n"
    with pytest.raises(InputError, match=r'line 3: X is "NA".*--missing NA'):
        read(text)
    assert read(text, missing=("NA", "-99")).states == {"X": ("AS", "EU"), "Y": ("0", "1")}
    assert read(text, missing=("",)).states == {"X": ("AS", "EU", "NA"), "Y": ("-99", "0", "1")}


def test_any_column_can_be_named_as_the_count():
    assert read("X,Y,children\n0,0,5\n0,0,7\n1,1,2\n", count="children").size == 14
    with pytest.raises(InputError, match=r'line 3: n is "0.5"'):
        read("X,Y,n\n0,0,5\n0,1,0.5\n")
    with pytest.raises(InputError, match="no variable"):
        read(CLEAN, count="Y")


def test_many_numbers_are_a_measurement_and_a_stray_word_is_named():
    frame = pd.DataFrame({"X": np.arange(80) / 8, "Y": np.arange(80) % 2})
    text = frame.to_csv(index=False, sep=";", decimal=",")
    read_back = read_observations(Upload("s.csv", text.encode()), PAIR)
    assert read_back.continuous == ("X",) and read_back.columns["X"].numbers.tolist() == frame.X.tolist()
    assert read_back.describe()[1:] == ["X: continuous, 0 to 9.875", 'Y: "0", "1"']
    with pytest.raises(InputError, match=r'line 3: X is "refused".*--missing'):
        read(text.replace("\n0,125;", "\nrefused;"))


CELLS = st.sampled_from(["", "0", "1", "1.0", '"1,5"', "NA", "None", "yes", "Total", "(kg)", "é", "-", "1e999", "01"])


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5), st.sampled_from(["n", "other"]))
def test_any_table_gives_samples_or_one_of_our_errors(rows, third):
    with contextlib.suppress(CompcateError):
        samples = read("\n".join(map(",".join, [("X", "Y", third), *rows])))
        assert samples.size > 0
        assert all(codes.max() < len(samples.states[name]) for name, codes in samples.codes.items())
