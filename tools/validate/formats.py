"""Tables as CSV, Markdown and LaTeX. Whatever a test's name or message holds stays text in each."""

import csv
import io
import re

from .tables import Cell, Table

# Letters of the typewriter font that fit across a landscape page, less the gaps between ten columns.
LATEX_LINE_LETTERS = 140
# That font has every other ASCII letter at its own code.
UPRIGHT_QUOTES = {"'": 13, "`": 18}


def as_csv(table: Table) -> str:
    def inert(cell: Cell) -> Cell:
        """A spreadsheet would take these for formulas."""
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[-=+@]", cell) else cell

    text = io.StringIO()
    csv.writer(text).writerows([table.columns, *([inert(cell) for cell in row] for row in table.rows)])
    return text.getvalue()


def _one_line(cell: Cell) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(cell).split()))


def _is_numeric(table: Table, column: int) -> bool:
    return any(not isinstance(row[column], str) for row in table.rows)


def as_markdown(title: str, tables: list[Table]) -> str:
    def line(cells: list[Cell] | list[str]) -> str:
        escaped = [re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(cell)) for cell in cells]
        return f"| {' | '.join(escaped)} |"

    lines = [f"# {title}"]
    for table in tables:
        rule = ["--:" if _is_numeric(table, column) else "---" for column in range(len(table.columns))]
        lines += ["", f"## {table.title}", ""]
        lines += [line(table.columns), line(rule), *map(line, table.rows)] if table.rows else ["None."]
    return "\n".join(lines) + "\n"


def _latex_letter(letter: str) -> str:
    if letter in "\\{}$&#^_~%'`[]*":
        return rf"\symbol{{{UPRIGHT_QUOTES.get(letter, ord(letter))}}}"
    return letter if letter.isascii() else f"<U+{ord(letter):04X}>"


def _latex_text(cell: Cell) -> str:
    """A long word, such as a test's name, may break anywhere."""
    return " ".join((r"\allowbreak{}" if len(word) > 24 else "").join(map(_latex_letter, word))
                    for word in _one_line(cell).split())


def _latex_columns(table: Table) -> str:
    """Narrow columns take what they need, and the wide ones share the rest."""
    needs = [max(len(_one_line(cell)) for cell in column) + 1 for column in zip(table.columns, *table.rows)]
    limit = max(needs)
    while sum(min(need, limit) for need in needs) > LATEX_LINE_LETTERS:
        limit -= 1
    return "".join("r" if _is_numeric(table, column) else
                   rf">{{\raggedright\arraybackslash}}p{{{min(need, limit) / 2}em}}"
                   for column, need in enumerate(needs))


def as_latex(title: str, tables: list[Table]) -> str:
    def line(cells: list[Cell] | list[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    lines = [r"\documentclass{article}", r"\usepackage[a4paper,landscape,margin=15mm]{geometry}",
             r"\usepackage{array,longtable}", r"\setlength{\LTleft}{0pt}", r"\begin{document}",
             rf"\section*{{{title}}}"]
    for table in tables:
        lines.append(rf"\subsection*{{{table.title}}}")
        lines += [r"{\small\ttfamily\frenchspacing", rf"\begin{{longtable}}{{{_latex_columns(table)}}}",
                  line(table.columns) + r" \hline \endhead", *map(line, table.rows),
                  r"\end{longtable}}"] if table.rows else ["None."]
    return "\n".join([*lines, r"\end{document}", ""])
