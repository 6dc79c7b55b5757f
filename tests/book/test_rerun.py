"""After Run All, any cell of Part I can be run again with the same result.

The plugin `tests/rerun.py` runs the cells again. Here it is tested, and they are read.
"""

import ast
import dis
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import CodeType

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

BOOK = Path(__file__).parents[2] / "book"
part_one = pytest.mark.parametrize("chapter", ["01", "02", "03", "04", "05"])


def cells_of(chapter):
    (path,) = BOOK.glob(f"{chapter}_*.ipynb")
    return [c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code"]


def names(code, *operations):
    for step in dis.get_instructions(code):
        if step.opname in operations:
            yield step.argval
        elif isinstance(step.argval, CodeType):  # in a function, only globals count
            yield from names(step.argval, *(o for o in operations if "GLOBAL" in o))


def reused_names(cells):
    """Return the names that several cells set and some other cell relies on."""
    setters, relied_on = Counter(), set()
    for cell in cells:
        tree = ast.parse(cell)
        imports = ast.Import | ast.ImportFrom  # which may be repeated harmlessly
        tree.body = [line for line in tree.body if not isinstance(line, imports)]
        code = compile(tree, "cell", "exec")
        own = set(names(code, "STORE_NAME", "STORE_GLOBAL"))
        setters.update(own)
        relied_on |= set(names(code, "LOAD_NAME", "LOAD_GLOBAL")) - own
    return {name for name in relied_on if setters[name] > 1}


def run_nbval(*arguments):
    """Run pytest with the project's settings, and return what it prints."""
    command = [sys.executable, "-m", "pytest", "-q", "-c", "pyproject.toml"]
    command += ["--nbval", "--nbval-current-env", *arguments]
    done = subprocess.run(command, cwd=BOOK.parent, capture_output=True, text=True)
    return done.stdout


@part_one
def test_a_name_that_cells_share_is_set_by_one_cell(chapter):
    assert not reused_names(cells_of(chapter))


def test_every_chapter_of_part_one_is_run_again():
    chapters = sorted(BOOK.glob("0[1-5]_*.ipynb"))
    assert run_nbval("--collect-only", *chapters).count(".ipynb::again\n") == 5


def test_a_reused_name_is_noticed():
    cells = ["F = k = 1", "def f(): return F", "F = k = 2; print(k)"]
    assert reused_names(cells) == {"F"}


def test_a_changed_result_is_noticed(tmp_path):
    picture = "display({'image/png': 'AAAA' * F}, raw=True)"
    spoiled = ["print(F)", "assert F == 1", "rows.append(0); len(rows)", picture]
    sources = ["F, rows = 1, []", *spoiled, "F = 2", "print(F)"]
    chapter = tmp_path / "01_spoiled.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell(s) for s in sources]), chapter)
    printed = run_nbval(f"--rootdir={tmp_path}", chapter)
    assert "Changed when run again: Cell 4, Cell 3, Cell 2, Cell 1." in printed
    assert "1 failed, 7 passed" in printed
