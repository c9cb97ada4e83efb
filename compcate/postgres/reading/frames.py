"""What psql, pgAdmin and other clients put around a plan, taken off again. Line numbers are kept."""

import re

_BORDERS = "|│║"
_RULE_CHARACTERS = "-+=| \t" + "".join(map(chr, range(0x2500, 0x2580)))
_RECORD = re.compile(r"[-+\u2500-\u257f]+\[ RECORD \d+ \]")
_EXPANDED = re.compile(r"[|│║]? ?(?:QUERY PLAN| {10}) ?[|│║]")
_CUT_IN_RANGE = re.compile(r"=\d+\.\d+\.\n\.\d+\.\d")
_QUOTED_JSON = re.compile(r'""(?:Plan|Query Text)""\s*:')


def unframed_lines(text: str) -> list[str]:
    lines = text.replace("\xa0", " ").split("\n")
    if any(_RECORD.match(line) for line in lines):  # psql's \x
        lines = [line[m.end() :] if (m := _EXPANDED.match(line)) else line for line in lines]
        lines = ["" if _RECORD.match(line) else line for line in lines]
    lines = _join_marked_wraps([_without_borders(line) for line in lines])
    if _QUOTED_JSON.search(text):  # one CSV cell that holds the whole plan
        return [_json_cell_line(line) for line in lines]
    if '"Node Type"' in text:
        return [_without_outer_quotes(line) for line in lines]
    return [_text_cell(line) for line in lines]


def _without_borders(line: str) -> str:
    if (not line.strip(_RULE_CHARACTERS) and len(line.strip()) >= 3) or line.strip().startswith("```"):
        return ""
    if line.lstrip().startswith(tuple(_BORDERS)):
        line = line.lstrip()[1:]
    if line.rstrip().endswith(tuple(_BORDERS)):
        line = line.rstrip()[:-1].rstrip()
    if line.rstrip().endswith(("+", "↵")):  # psql's mark for a line break inside a cell
        line = line.rstrip()[:-1].rstrip()
    return "" if line.strip().strip('"') == "QUERY PLAN" else line


def _join_marked_wraps(lines: list[str]) -> list[str]:
    """psql's wrapped format ends a cut line with a dot and starts its rest with another."""
    cuts = [n for n in range(1, len(lines)) if lines[n].startswith((".", "…")) and lines[n - 1].endswith(lines[n][0])]
    if all(_CUT_IN_RANGE.search(f"{lines[n - 1][-30:]}\n{lines[n][:30]}") for n in cuts):
        return lines  # a terminal happened to wrap between the dots of 0.00..3.00
    for n in reversed(cuts):
        lines[n - 1], lines[n] = lines[n - 1][:-1] + lines[n][1:], ""
    return lines


def _json_cell_line(line: str) -> str:
    if line.lstrip().startswith(('"[', '"{')):
        line = line.lstrip()[1:]
    if line.rstrip().endswith((']"', '}"')):
        line = line.rstrip()[:-1]
    return line.replace('""', '"')


def _without_outer_quotes(line: str) -> str:
    """pgAdmin can quote a JSON plan without doubling the quotes inside it."""
    return line.strip().strip('"') if line.strip() in ('"[', ']"') else line


def _text_cell(line: str) -> str:
    """A row of a result grid, in quotes. Copying often loses the opening one."""
    cell = line.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "\"'":
        return cell[1:-1].replace('""', '"') if cell[0] == '"' else cell[1:-1]
    if cell.count('"') % 2 and line.startswith('"'):
        return line[1:]
    return line.rstrip()[:-1] if cell.count('"') % 2 and cell.endswith('"') else line
