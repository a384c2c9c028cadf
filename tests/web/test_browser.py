"""The web UI in Chromium, used as a person would."""

import os
import shutil
import signal

import pytest
from harness import ROOT, wait_until
from management import needs_management
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from serving import HOSTILE_NAME, Server, hold_adapter

from bench.browser import chromium

FAT_TREE = "version = 1\n[fat_tree]\nblades = 256\nradix = 16\n"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, server, place=""):
        self.browser.get(f"{server.url}#/{place}")
        return self

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find(self, selector):
        return wait_until(lambda: self.all(selector), selector)[0]

    def text(self, selector="body"):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent).join('|')", selector)

    def shows(self, words, selector="body"):
        wait_until(lambda: words in self.text(selector), f"{words!r} in {selector}")

    def click(self, selector, words=""):
        def clicked():
            try:
                found = [each for each in self.all(selector) if words in each.get_attribute("textContent")]
                return found and not found[0].click()
            except StaleElementReferenceException:
                return False
        wait_until(clicked, f"{selector} with {words!r}")

    def type(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, label):
        for _ in range(100):
            self.type(Keys.TAB)
            if self.browser.switch_to.active_element.get_attribute("aria-label") == label:
                return
        raise AssertionError(f"Tab never reaches {label!r}")


def card(title):
    return f'section[aria-label="{title}"]'


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """Fails the test for any exception on the page, and for anything that its policy had to block."""
    yield Page(browser)
    browser.get("about:blank")
    assert [log for log in browser.get_log("browser") if log["source"] not in ("network", "rendering")] == []


def test_a_click_stalls_a_transfer_and_another_lets_it_go_on(lab, page):
    page.open(Server(lab))
    # With -u 20 the queue pair tries for half a minute before it gives up.
    command = ["ib_send_bw", "-x", "1", "-F", "-u", "20", "-e", "-N", "-n", "1000000", "-t", "1"]
    # With this and -e, the transfer leaves the processors to the browser.
    lab.cnuas("switch", "dcb", "a", "--port", 8, "--rate", "50Mb/s")
    lab.serve("b0", *command)
    client = lab.start("a0", *command, "b0")
    page.shows("ib_send_bw", '[aria-label^="Blade a0"]')
    page.find('[aria-label^="Blade a0"] .busy')

    def arrived():
        return lab.adapter("b0")["counters"]["rx_bytes"]

    rate = f'{card("Port 8")} figcaption .series1 b'

    def shows_traffic():
        return page.text(rate).endswith("Mb/s")

    page.click('[aria-label="Switch a"]')
    page.click('.cage[aria-label^="Port 8"]')
    wait_until(shows_traffic, "the graph to show the transfer")
    page.click(f'{card("Port 8")} button', "Take down")
    page.find('.cage[aria-label="Port 8, b:8, taken down"]')
    stalled_at = arrived()
    wait_until(lambda: page.text(rate) == "0 b/s", "the graph to show the stall")
    assert arrived() == stalled_at

    page.click(f'{card("Port 8")} button', "Bring up")
    wait_until(shows_traffic, "the graph to show the transfer")
    wait_until(lambda: arrived() > stalled_at + 1_000_000, "the transfer to go on")
    assert client.returncode is None and lab.adapter("a0")["counters"]["failed_completions"] == 0
    page.shows(lab.json("addr", "b0")["mac"], card("Ethernet forwarding table"))

    page.click(f'{card("Ports")} a', "a0")
    page.shows("RTS", card("Queue pairs"))
    page.shows("b0", card("Queue pairs"))
    page.shows(str(client.pid), card("Processes"))
    page.shows("of 4 GiB", card("Accelerators"))


def test_a_split_lab_shows_whole_and_says_when_a_host_is_lost(make_lab, page):
    labs = [make_lab(up=False), make_lab(up=False)]
    if labs[0].shell(*"unshare -Urn ip tuntap add mode tap".split(), check=False).returncode != 0:
        pytest.skip("needs unprivileged user namespaces and /dev/net/tun")

    def start(host):
        return labs[host].spawn("cnuas", "up", "--split", labs[0].work / "meeting", "--listen", "lo",
                                "--host", host, "--hosts", 2, "--blades", "a0,b0")

    _, second = [task.wait_for_output("The lab is up") for task in [start(0), start(1)]]
    page.open(Server(labs[0]))
    hold_adapter(labs[0], "b0", "far-away")
    page.shows("far-away", '[aria-label^="Blade b0"]')
    in_legend = len(page.all(".cut"))
    second.send_signal(signal.SIGTERM)
    second.wait()
    page.shows("A host is lost", ".outage")
    wait_until(lambda: len(page.all(".cut")) > in_legend, "links to show as down")
    start(1)
    wait_until(lambda: len(page.all(".outage, .cut")) == in_legend, "the page to show it back")


def test_a_fault_is_set_explained_and_cleared(lab, page):
    page.open(Server(lab), "blades/a0")
    form = card("Break something")
    page.find(f'{form} [name="loss"]').send_keys(Keys.CONTROL, "a", Keys.NULL, "5", Keys.ENTER)
    page.shows("give a chance from 0 to 1", ".toast")
    Select(page.find(f"{form} select")).select_by_visible_text("Fail a verb")
    page.click(f"{form} button")
    page.shows("--fail ibv_reg_mr", card("Faults that are set"))

    assert lab.run("a0", "ibv_rc_pingpong", "-g", "1", check=False).returncode != 0
    page.shows("Why1", "nav")
    page.click("nav a", "Why")
    page.shows("Injected fault", ".feed")
    page.shows("cnuas fault clear", ".feed .remedy")
    page.click("nav a", "Faults")
    page.shows("failed verbs: 1", card("Faults that are set"))
    page.click("button", "Clear")
    page.shows("There are none", card("Faults that are set"))
    assert lab.json("fault", "list")["faults"] == []


def test_a_port_is_given_a_rate(lab, page):
    page.open(Server(lab), "switches/b/4")
    page.find('[name="rate"]').send_keys("400Mb/s", Keys.TAB, "3", Keys.ENTER)
    wait_until(lambda: lab.json("switch", "dcb", "b")["ports"][4]["rate"] == "400Mb/s", "the rate")
    assert [port["pfc"] for port in lab.json("switch", "dcb", "b")["ports"][3:6]] == ["none", "3", "none"]


def test_a_cnuaslink_cable_is_cut(lab, page):
    page.open(Server(lab)).click('[aria-label="CnuasLink switch b"]')
    page.click('[aria-label="CnuasLink port 3 of rack b"]')
    page.find('.cage[aria-label="Port 3, b3 gpu0, taken down"]')
    assert [cable["blade"] for cable in lab.json("link")["cables"] if not cable["enabled"]] == ["b3"]
    page.click("nav a", "Racks")
    wait_until(lambda: len(page.all(".floor .peer .cable")) == 16, "a cable for each accelerator")
    assert len(page.all(".floor .peer .cable.cut")) == 1


@needs_management
def test_without_mains_a_rack_runs_on_its_batteries(make_lab, page):
    server = Server(make_lab("--manage", "--blades", "a0"))
    page.open(server).click('[aria-label="Power shelf, on mains"]')
    page.click('[aria-label="Mains of rack a"]')
    page.shows("discharging", card("bbu0"))
    page.click(f'{card("psu2")} button', "Pull")
    page.shows("pulled", card("psu2"))
    page.click("nav a", "Racks")
    page.find('[aria-label="Power shelf, on battery"]')
    assert b'cnuas_shelf_mains_on{rack="a"} 0' in server.request("GET", "/metrics").body

    page.click('[aria-label^="Blade a0"]')
    page.click("button", "Power off")
    page.shows("stopped", ".heading")
    assert server.lab.json("blade", "list")["blades"][0]["state"] == "stopped"
    page.click("button", "Power on")
    page.shows("running", ".heading")


def test_the_keyboard_is_enough(lab, page):
    server = Server(lab)
    page.open(server).find(".floor")
    page.tab_to("Blade a1, idle")
    page.type(Keys.ENTER)
    page.shows("a1", "h1")
    page.type("/", "b", Keys.ENTER)
    page.shows("Switches / b", "h1")
    page.tab_to("Port 2 of switch b")
    page.type(Keys.SPACE)
    page.find('[aria-label="Port 2 of switch b"][aria-checked="false"]')
    assert lab.json("switch", "ports", "b", "--port", "2")["ports"][0]["link"] == "disabled"

    fetched = page.browser.execute_script("return performance.getEntriesByType('resource').map(r => r.name)")
    assert fetched and all(name.startswith(f"http://127.0.0.1:{server.port}/") for name in fetched)


def test_the_theme_changes_and_is_remembered(lab, page):
    def background():
        return page.find("body").value_of_css_property("background-color")

    page.open(Server(lab))
    before = background()
    page.click('[aria-label="Light or dark"]')
    after = background()
    page.browser.refresh()
    assert background() == after != before


def test_it_says_when_the_lab_or_the_server_has_gone(lab, page):
    server = Server(lab)
    page.open(server).find(".floor")
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    try:
        page.shows("The lab is not answering", "[role=alert]")
    finally:
        os.kill(daemon, signal.SIGKILL)
    page.shows("has died", "[role=alert]")
    assert page.all(".view[inert] .floor") and page.text("[role=status]") == "No lab"

    lab.up("--blades", "b5")
    page.shows("1 rack, 1 blade", ".view:not([inert])")
    lab.cnuas("down")
    page.click("[role=alert] button", "Start the reference lab")
    page.shows("2 racks, 16 blades", ".view:not([inert])")

    server.process.kill()
    page.shows("The server has gone", "[role=alert]")
    Server(lab, "--port", server.port)
    page.shows("refuses this page's token", "[role=alert]")


def test_names_stay_text(lab, page):
    hold_adapter(lab, "a0", HOSTILE_NAME)
    server = Server(lab)
    for place in ["racks", "blades", "blades/a0"]:
        page.open(server, place).shows(HOSTILE_NAME, "main")
        assert not page.all("#x")
    page.open(server, "blades/%3Cb%20id=x%3E").shows("no blade named <b id=x>")


def test_thirty_two_racks_of_infiniband(make_lab, page):
    lab = make_lab("--link-layer", "ib", file=FAT_TREE)
    page.open(Server(lab)).find(".afar")
    assert len(page.all(".afar")) == 32
    lab.cnuas("switch", "link", "q", "3", "down")
    page.click('[aria-label="Rack q, with a link down"]')
    page.find('[aria-label="Blade q3, link down"]')
    page.click('[aria-label="Switch q"]')
    page.click("button", "Show more")
    page.shows("q0 rxe0", card("InfiniBand forwarding table"))


def test_a_scenario_is_run_and_its_report_shown_without_a_lab(make_lab, page):
    lab = make_lab(up=False)
    shutil.copy(ROOT / "examples/sim/incast.toml", lab.work / "<b id=x> & #1.toml")
    lab.write("broken.toml", "version = 1\n[topology]\nswiches = 1\n")
    page.open(Server(lab), "simulations")
    page.click(f'{card("Scenarios")} tr:last-child button', "Run")
    page.shows("broken.toml:", ".toast")
    page.click(f'{card("Scenarios")} tr:first-child button', "Run")
    page.shows("<b id=x> & #1.report.html", card("Reports"))
    wait_until(lambda: page.text(f'{card("Scenarios")} button') == "Run and replace the report|Run",
               "only the first button to warn")
    page.browser.switch_to.frame(page.find("iframe"))
    assert "Hottest links" in wait_until(lambda: page.all("section") and page.find("body").text, "the report")
    page.browser.switch_to.default_content()
