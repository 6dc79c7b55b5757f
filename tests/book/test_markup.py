"""What the HTML of the pages must hold: links, labels, numbers and buttons."""

import re
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from pages import API, CHAPTERS, NOTEBOOKS, PAGES, ROOT, SITE
from turbohtml import Text, parse

import gbdt
from tools.extract import exports, read


@pytest.fixture(scope="module")
def markup(site):
    """The HTML of every page, by its address within the site."""
    files = [f"{name}.html" for name in [*PAGES, "genindex", "search"]]
    return {f: parse((SITE / f).read_text("utf-8")) for f in files}


def test_every_internal_link_leads_somewhere(markup):
    anchors = {
        file: {"", *(tag.attr("id") for tag in page.select("[id]"))}
        for file, page in markup.items()
    }
    broken = set()
    for file, page in markup.items():
        for link in page.select("a[href]:not([href^=http])"):
            target, anchor = map(unquote, urldefrag(urljoin(file, link.attr("href"))))
            if not (SITE / target).is_file() or anchor not in anchors.get(target, [""]):
                broken.add((file, link.attr("href")))
    assert not broken


def test_no_formula_is_left_as_dollars(markup):
    for file, page in markup.items():
        for node in page.select_one("main").descendants:
            if isinstance(node, Text) and re.search(r"\$.*[\\_^]", node.data):
                assert node.parent.closest("pre, code, script, svg"), (file, node.data)


def test_no_row_of_a_table_is_left_as_bars(markup):
    for file, page in markup.items():
        for paragraph in page.select("main p"):
            assert not paragraph.text.startswith("| "), (file, paragraph.html)


def test_every_picture_has_words_for_those_who_cannot_see_it(markup):
    for file, page in markup.items():
        for image in page.select("article img"):
            assert len(image.attr("alt", "").split()) >= 3, (file, image.html[:80])


def test_chapters_are_numbered_through_the_parts(markup):
    for number, name in enumerate(CHAPTERS, 1):
        assert int(Path(name).name[:2]) == number
        page = markup[f"{name}.html"]
        assert page.select_one("article h1").text.startswith(f"{number}. ")
        assert page.select_one(".bd-sidenav a.current").text.startswith(f"{number}. ")


def test_exported_cells_name_their_files_and_can_fold(markup):
    for name in NOTEBOOKS:
        files = exports(read(ROOT / f"{name}.ipynb"))
        page = markup[f"{name}.html"]
        labels = [label.text for label in page.select(".cell > .export-label")]
        assert sorted(labels) == sorted(f for f, cells in files.items() for _ in cells)
        for cell in page.select(".cell.tag_hide-input"):
            assert cell.select("details .cell_input"), name


def test_the_api_leads_from_every_public_name_to_its_cell(markup):
    public = {name: getattr(gbdt, name) for name in gbdt.__all__}
    for name, thing in {**public, "dask.fit": gbdt.dask.fit}.items():
        entry = markup[f"{API}.html"].select_one(f"[id='gbdt.{name}'] ~ dd")
        origin = next(p for p in entry.select("p") if p.text.startswith("Built in"))
        link = origin.select_one("a")
        file, anchor = urldefrag(urljoin(API, link.attr("href")))
        page = markup[file]
        cell = page.find(id=anchor).closest(".cell")
        source, label = cell.select_one("pre").text, cell.select_one("p").text
        assert re.search(rf"^(def|class) {thing.__name__}\b", source, re.M), name
        assert label == thing.__module__.replace(".", "/") + ".py"
        title = page.select_one("article h1").text.removesuffix("#")
        if file.removesuffix(".html") in CHAPTERS:
            assert link.text == f"chapter {title.split('.')[0]}"
        else:
            assert link.text.startswith("the page “"), name
            assert title.replace("’", "'").endswith(link.text[10:-1].replace("’", "'"))


def test_only_a_notebook_that_runs_alone_has_a_button(markup):
    for name in PAGES:
        buttons = markup[f"{name}.html"].select(".dropdown-menu a[href$='.ipynb']")
        offered = [urljoin(name, button.attr("href")) for button in buttons]
        alone = name in NOTEBOOKS and Path(name).name != "map"
        assert offered == ([f"_sources/{name}.ipynb"] if alone else [])


def test_every_page_has_the_icon(markup):
    for file, page in markup.items():
        icon = page.select_one("link[rel=icon]").attr("href")
        assert (SITE / urljoin(file, icon)).is_file()
