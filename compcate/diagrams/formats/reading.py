"""Diagrams and networks from files. The format is told by the text's first word, not by the file's name."""

import os
import re
import unicodedata
from collections.abc import Iterable

from compcate.diagrams.diagram import Diagram
from compcate.diagrams.formats.bif import bif_text, parse_bif
from compcate.diagrams.formats.dagitty import parse_dagitty
from compcate.diagrams.formats.xdsl import parse_xdsl
from compcate.diagrams.tabulated import Tabulated
from compcate.errors import InputError, LimitError
from compcate.io.files import Source, read_text, source_name, write_bytes

MAX_FILE_BYTES = 50_000_000
MAX_DAGITTY_CHARACTERS = 1_000_000
_COMMENTS = re.compile(r"(?:\s+|(?://|#)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_NAMED_BLOCK = r'\s*+(?:"[^"\n]*+"|[\w.][\w. -]*+)?\s*+\{'

_PROLOGUE = r"(?:<[?!][^>]*+>\s*+|\]>\s*+)*+"  # of XML
_NOT_READ = {
    "Hugin NET": r"(?:%[^\n]*+\s*+)*+(?:net\s*+|(?:(?:discrete|continuous)\s++)?(?:node|class)\s++\w++\s*+)\{",
    "XMLBIF": rf"{_PROLOGUE}<BIF\b",
    "GraphML": rf"{_PROLOGUE}<graphml\b",
    "GML": r'(?:(?:Creator|Version)\s[^\n]*+\s*+)*+graph\s*+\[\s*+\w++\s++["\[\d]',
    "Netica": r"bnet\s++\w++\s*+\{",
    "DSC": r'belief network\s++"',
    "JSON": r'[\[\s]*+\{\s*+"[^"\n]*+"\s*+:',
}


def _parse(text: str, latent: Iterable[str], name: str) -> Diagram | Tabulated:
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))  # as tables are read, so that names match
    latent = [latent] if isinstance(latent, str) else latent
    opening = _COMMENTS.sub("", text[:100_000], count=1)
    try:
        for other, pattern in _NOT_READ.items():
            if re.match(pattern, opening, re.IGNORECASE):
                raise InputError(f"is in the {other} format, which is not read. Save it as DAGitty, DOT, BIF or XDSL.")
        if opening.startswith("<"):
            return parse_xdsl(text, latent)
        if re.match(rf"(?:network|variable)\b{_NAMED_BLOCK}", opening):
            return parse_bif(text, latent)
        if re.match(rf"(?:strict\s+)?digraph\b{_NAMED_BLOCK}", opening, re.IGNORECASE):
            from compcate.diagrams.formats.dot import parse_dot  # building pydot's grammar takes a noticeable time

            return parse_dot(text, latent)
        if len(text) > MAX_DAGITTY_CHARACTERS:
            raise LimitError(f"longer than the limit of {MAX_DAGITTY_CHARACTERS:,} characters.")
        return parse_dagitty(text, latent)
    except InputError as error:
        raise type(error)(f"{name}{',' if str(error).startswith('line ') else ':'} {error}") from None


def parse_diagram(text: str, latent: Iterable[str] = (), name: str = "diagram") -> Diagram:
    """A diagram from DAGitty, DOT, BIF or XDSL text. `latent` names latents that the text does not mark."""
    parsed = _parse(text, latent, name)
    return parsed.diagram if isinstance(parsed, Tabulated) else parsed


def read_diagram(source: Source, latent: Iterable[str] = ()) -> Diagram:
    """A diagram from a DAGitty, DOT, BIF or XDSL file. `latent` names latents that the file does not mark."""
    return parse_diagram(read_text(source, MAX_FILE_BYTES), latent, source_name(source))


def read_tabulated(source: Source, latent: Iterable[str] = ()) -> Tabulated:
    """A full model, with its tables, from a BIF or XDSL file."""
    parsed = _parse(read_text(source, MAX_FILE_BYTES), latent, source_name(source))
    if not isinstance(parsed, Tabulated):
        raise InputError(f"{source_name(source)}: has a diagram but no tables. A network comes as BIF or XDSL.")
    return parsed


def write_bif(network: Tabulated, path: str | os.PathLike[str]) -> None:
    """Save the network's first member, which for a learned one is the best restart."""
    write_bytes(path, bif_text(network).encode())
