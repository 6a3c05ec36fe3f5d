"""The pages in Firefox, which Playwright can drive only in a build of its own."""

import base64
import html
import os
import re
import shutil
import zlib

import pytest
from support import TYPED, Bank, applicants, free_port, loans, rejected, serving, wait_for

import cfx
from cfx.service import create_app

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (path := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("needs Firefox on PATH")
    from marionette_driver.marionette import Marionette

    folder = str(tmp_path_factory.mktemp("firefox"))
    closed = {
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": free_port(),
    }
    browser = Marionette(
        bin=os.path.realpath(path), app="fxdesktop", port=free_port(), headless=True,
        workspace=folder, gecko_log=folder, prefs=closed,
        app_args=["--remote-allow-system-access"],
    )  # fmt: skip
    browser.start_session()
    browser.timeout.implicit = 60
    yield browser
    browser.quit(in_app=False, clean=True)


def text_of(browser, selector):
    return browser.find_element("css selector", selector).text


@pytest.mark.parametrize("locale", TYPED)
def test_typed_numbers_in_a_narrow_window(firefox, locale):
    firefox.set_pref("intl.accept_languages", locale)
    firefox.set_window_rect(width=400, height=700)
    app = create_app(cfx.Explainer(Bank(), loans()), "yes", examples=applicants())
    with serving(app) as address:
        firefox.navigate(address)
        income = firefox.find_element("id", "field-0")
        for typed, meant in TYPED[locale].items():
            script = "return readNumber(arguments[0], false).value"
            assert firefox.execute_script(script, [typed], sandbox=None) == meant, typed
        income.clear()
        income.send_keys("70,50")
        wait_for(lambda: "income from 70.5 " in text_of(firefox, "#advice"))
        assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_a_letter_prints_on_one_sheet_and_a_framed_report_says_that_it_cannot(firefox, tmp_path):
    result = cfx.Explainer(Bank(), loans()).explain(rejected(2), "yes")
    firefox.navigate(result.to_letters(tmp_path)[0].as_uri())
    sheet = {"page": {"width": 21.0, "height": 29.7}}
    pdf = base64.b64decode(firefox._send_message("WebDriver:Print", sheet, key="value"))
    packed = re.findall(rb"/ObjStm.*?stream\r?\n(.*?)endstream", pdf, re.DOTALL)
    assert len(re.findall(rb"/Type\s*/Page\b", pdf + b"".join(map(zlib.decompress, packed)))) == 1
    framed = f'<iframe sandbox="allow-scripts" height=600 srcdoc="{html.escape(result.to_html())}">'
    (tmp_path / "frame.html").write_text(f'<meta charset="utf-8">{framed}</iframe>', "utf-8")
    firefox.navigate((tmp_path / "frame.html").as_uri())
    firefox.switch_to_frame(0)
    firefox.find_element("css selector", "button.print").click()
    assert "Download the report" in text_of(firefox, "[role=alert]")
