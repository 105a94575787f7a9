import shutil

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

from geosid.cli.compare import compare
from geosid.compare.maps import HALF_SIDE, cell_maps
from geosid.compare.trials import Catalogue, Result
from tests.compare.releases import published
from tests.support.catalogues import catalogue

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</title></script><img src=x onerror=f()>"
PHONE_PX = 390


def test_maps_show_the_first_methods_largest_cell_whole_across_the_date_line():
    latitude, longitude = [0.0, 0.0, 0.1, 50.0], [179.9, -179.9, -179.9, 0.0]
    pois = pa.table({"name": list("wens"), "latitude": latitude, "longitude": longitude})
    apart = Result("apart", {}, np.array([[1, 2, 0], [1, 2, 1], [1, 2, 2], [0, 0, 0]]))
    paired = Result("paired", {}, np.array([[0, 0, 0], [0, 0, 0], [1, 0, 0], [2, 0, 0]]))
    cell = cell_maps(Catalogue(pois, pois), [apart, paired])
    assert (cell["prefix"], cell["pois"]) == ("<a_1><b_2>", 3)
    assert cell["side_km"] == pytest.approx(22.24, abs=0.01)
    assert [(m["ids"], round(m["avg_km"], 1)) for m in cell["maps"]] == [(3, 0), (2, 7.4)]
    half = HALF_SIDE / 2
    assert {poi["name"]: (poi["spot"], poi["centre"]) for poi in cell["maps"][1]["pois"]} == {
        "w": ([-HALF_SIDE, half], [0, half]),
        "e": ([HALF_SIDE, half], [0, half]),
        "n": ([HALF_SIDE, -half], [HALF_SIDE, -half]),
    }


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_page_draws_offline_on_a_phone_and_names_stay_text(tmp_path):
    target, faults = tmp_path / "page.html", []
    compare(published(catalogue(200), tmp_path, MARKUP), "anchored,rq_kmeans", 2, to=target)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": PHONE_PX, "height": 800}, offline=True)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(target.as_uri())
        page.wait_for_selector("body[data-drawn='2']")
        labels = page.locator(".chart .role-mark text:not([opacity='0'])").all_text_contents()
        assert sorted(labels) == ["anchored", "anchored", "rq_kmeans", "rq_kmeans"]
        assert page.locator("figure svg").count() == 2
        assert page.locator("figure title").first.text_content().startswith(f"{MARKUP}\n<a_")
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_PX
    assert not faults
