"""The page in Chromium, which is found on the PATH."""

import shutil

import pytest

from tests.report.conftest import NAMES

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is absent")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.mark.parametrize("width", [1366, 375], ids=["laptop", "phone"])
def test_the_page_fits_works_offline_and_keeps_names_as_text(browser, study, width):
    page, problems, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    address = (study.folder / "report.html").as_uri()
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "<u>$ill$" in page.inner_text("h1") and page.locator("b, i, u").count() == 0
    for link in page.eval_on_selector_all("main a", "all => all.map(a => a.getAttribute('href'))"):
        assert (study.folder / link).is_file()

    table = page.locator("details", has=page.get_by_text("Samples", exact=True))
    table.locator("summary").click()
    assert set(NAMES) <= set(table.locator("td:first-child").all_inner_texts())
    column = table.locator("th").all_inner_texts().index("reads")
    for descending in (False, True):
        table.locator("th").nth(column).click()
        cells = table.locator(f"td:nth-child({column + 1})").all_inner_texts()
        expected = sorted(study.store.samples["reads"], reverse=descending)
        assert [int(cell.replace(",", "")) for cell in cells] == expected
    table.locator("input").fill("<B>")
    assert table.locator("tbody tr:visible td:first-child").all_inner_texts() == [NAMES[0]]
    assert problems == []
