"""The campus in Chromium."""

import base64
import json

from harness import ROOT, wait_until
from serving import Server
from test_browser import browser, card, page  # noqa: F401

CAMPUS = (ROOT / "examples" / "campus.toml").read_text()
# The mean red, green and blue in the middle of a screenshot. The page's own canvas forgets what it drew.
MIDDLE_COLOUR = """
const [png, done] = arguments, image = new Image();
image.onload = () => {
  const context = new OffscreenCanvas(40, 40).getContext("2d");
  context.drawImage(image, 20 - image.width / 2, 20 - image.height / 2);
  const { data } = context.getImageData(0, 0, 40, 40);
  done([0, 1, 2].map(part => data.filter((_, at) => at % 4 == part).reduce((a, b) => a + b) / 1600));
};
image.src = "data:image/png;base64," + png;
"""


def test_halls_are_coloured_by_load_and_an_emulated_rack_leads_to_its_view(lab, page):  # noqa: F811
    name = "<b id=x>Ridge/#?</b>"
    lab.write("campus.toml", CAMPUS.replace('"Cnuas Ridge AI Campus"', json.dumps(name)))
    page.open(Server(lab, "--campus", "campus.toml")).click("nav a", "Campus")
    page.shows(name, "h1")
    page.shows("230 MW")

    def await_colour(hall, condition):
        page.click(f"{card('Halls')} a", hall)
        wait_until(lambda: condition(*page.browser.execute_async_script(
            MIDDLE_COLOUR, base64.b64encode(page.find("canvas").screenshot_as_png).decode())), hall, 180)
    # Dark red at its rating, and amber when idle.
    await_colour("DC2 DH1", lambda red, green, blue: red > 2 * green)
    await_colour("DC3 DH6", lambda red, green, blue: red > green > 0.6 * red and red > 1.4 * blue)

    page.click(f"{card('Halls')} a", "DC1 DH1")
    page.click(".campus-marker", "Rack b")
    page.find('[aria-label^="Blade b0"]')
    assert page.browser.current_url.endswith("#/racks/b")


def test_there_is_no_tab_without_a_campus_and_a_bad_one_is_refused(lab, page):  # noqa: F811
    page.open(Server(lab), "campus").shows("cnuas serve --campus FILE")
    assert "Campus" not in page.text("nav")
    refused = lab.cnuas("serve", "--campus", lab.write("bad.toml", CAMPUS.replace("1.25", "0")), check=False)
    assert refused.returncode == 2 and "assumptions.pue: is under 1" in refused.stderr
