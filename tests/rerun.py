"""A pytest plugin: after Run All, a cell of Part I that is run again shows the same.

nbval's run of a chapter is the Run All, and one more test follows it in its kernel.
"""

import re

import pytest

PART_ONE = "0[1-5]_*.ipynb"


def shown(cell):
    """Return a cell's outputs, pictures included, without addresses in memory."""
    outputs = [o.get("text") or o.get("data") for o in cell.test_outputs]
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(outputs))


def changes(cell):
    """Run one of nbval's cells again, and say whether it fails or shows otherwise."""
    from nbval.plugin import NbCellError  # the other tests run without nbval

    before = shown(cell)
    try:
        cell.runtest()
    except NbCellError:
        return True
    return shown(cell) != before


class SecondRun(pytest.Item):
    """Goes backwards. Going forwards, each cell would repair what the next needs."""

    def __init__(self, *, cells, **options):
        super().__init__(**options)
        self.cells = cells

    def runtest(self):
        if changed := [cell.name for cell in reversed(self.cells) if changes(cell)]:
            pytest.fail(f"Changed when run again: {', '.join(changed)}.", pytrace=False)

    def reportinfo(self):
        return self.path, None, self.nodeid


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if collector.path.match(PART_ONE) and (cells := list(report.result)):
        report.result.append(
            SecondRun.from_parent(collector, name="again", cells=cells)
        )
    return report
