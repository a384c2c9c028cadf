"""The README and the tutorial work as pasted, and the manual's links lead somewhere."""

import json
import re
import urllib.request

import guests
from harness import ROOT, Process

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
STEP_ENDS = "-- the step ends --"


def steps_of(page):
    """Each block of commands, with the block of output that the page shows for it, if any."""
    return re.findall(r"```sh\n(.*?)```(?:\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)


def like_a_checkout(make_lab):
    lab = make_lab(up=False)
    (lab.work / "examples").symlink_to(lab.product.share("examples"))
    return lab


def without_numbers(line):
    return " ".join(re.sub(r"\b(0x[0-9a-f]+|\d[\d.,]*)\b", "N", line).split())


def test_the_readmes_two_commands_are_the_demo_and_what_ci_runs():
    demo, test = (line.partition("#")[0].strip() for line in steps_of(README)[0][0].splitlines())
    assert "the data check passed" in Process(demo.split(), cwd=ROOT).wait(timeout=600).stdout
    assert test in (ROOT / ".ci/run").read_text().splitlines()


def test_the_readmes_first_lab_works_as_pasted(make_lab):
    output = make_lab(up=False).shell("bash", "-ec", steps_of(README)[1][0]).output
    assert "1000 iters" in output
    assert "invalid data" not in output


@guests.needs_qemu
def test_the_rest_of_the_readme_works_as_pasted(make_lab):
    (commands, _), = steps_of(README)[2:]
    lab = like_a_checkout(make_lab)
    shell = lab.spawn("bash", "-ec", commands).wait_for_output("/?token=", guests.BOOT)
    site, token = re.search(r"(http://127\S+)/\?token=(\S+)", shell.output).groups()
    with urllib.request.urlopen(f"{site}/api/v1/blade/list?token={token}") as reply:
        blades = json.load(reply)["blades"]
    assert [(blade["blade"], blade["mode"]) for blade in blades] == [("a0", "guest"), ("b0", "guest")]
    assert "<svg" in (lab.work / "report.html").read_text()


def test_each_step_of_the_tutorial_prints_what_it_shows(make_lab):
    steps = steps_of(ROOT / "docs/tutorial.md")
    script = "exec 2>&1\n" + "".join(f"{commands}echo '{STEP_ENDS}'\n" for commands, _ in steps)
    lab = like_a_checkout(make_lab)
    *outputs, _ = lab.shell("bash", "-ec", script, timeout=300).stdout.split(STEP_ENDS)
    assert len(outputs) == len(steps) > 0
    for (commands, shown), output in zip(steps, outputs):
        printed = {without_numbers(line) for line in output.splitlines()}
        assert shown and {without_numbers(line) for line in shown.splitlines()} <= printed, commands + output
    assert "invalid data" not in (lab.work / "server.log").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [(page.name, file.name, anchor) for page in PAGES for file, anchor in links_of(page)
              if not file.exists() or (anchor and anchor not in anchors_of(file))]
    assert not broken


def test_the_readme_lists_every_page():
    assert not set(PAGES[1:]) - {file for file, _ in links_of(README)}
