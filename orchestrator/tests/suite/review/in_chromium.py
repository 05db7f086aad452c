"""Uses the pages of the hostile experiment as a reviewer would."""

import fcntl
import re
import sys
from pathlib import Path

import cmarkgfm
from playwright.sync_api import expect, sync_playwright

chromium, mermaid, lab, url, trial = sys.argv[1:]
out = Path(lab, "out")
PATIENCE_MS = 120_000
SHOWN = "<img src=x onerror=pwned=1>"
# Elements that hostile text would have made: any with the word in an attribute that acts, or as its whole content.
MADE = """[...document.querySelectorAll("body *")].filter((it) =>
    [...it.attributes].some(({name, value}) => name.startsWith("on") ||
        (["src", "href"].includes(name) && value.includes("pwned") && !/^(#|file\\?|picture\\?)/.test(value))) ||
    (it.tagName !== "DIV" && /^pwned(=1)?$/.test(it.textContent))).map((it) => it.outerHTML)"""
COLOURS = """(canvas) => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const warmth = [0, 0];
    for (let at = 0; at < data.length; at += 4) {
        if (Math.abs(data[at] - data[at + 2]) > 60) warmth[Number(data[at] > data[at + 2])]++;
    }
    return warmth;
}"""


def settle(page, text):
    expect(page.locator("main[aria-busy=false]")).to_contain_text(text)
    assert page.evaluate("typeof pwned") == "undefined" and page.evaluate(MADE) == [], page.evaluate(MADE)
    assert not re.search("[\x1b\x9b\u202e]", page.locator("main").text_content())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def loads(image):
    image.scroll_into_view_if_needed()
    expect(image).not_to_have_js_property("naturalWidth", 0)


def next_frame(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def tour(page, address):
    page.goto(address)
    settle(page, "Winner: agent-1")
    expect(page.locator(".verdict")).to_contain_text(SHOWN)
    for image in [*page.locator("img.plot").all(), page.locator(".gallery img").first]:
        loads(image)
    page.get_by_role("link", name="agent-2", exact=True).click()
    settle(page, "Refused for")
    page.go_back()
    page.get_by_text("Read the diff of agent-1").click()
    settle(page, "+SKILL=90")
    expect(page.locator(".added").filter(has_text=SHOWN).first).to_be_visible()

    page.get_by_role("link", name="Tasks").click()
    settle(page, "Green is better")
    page.locator("tr", has_text=SHOWN).get_by_role("link", name="0.900").click()
    settle(page, "2 trials")
    page.locator("tbody a").first.click()
    settle(page, "Verifier and logs")
    expect(page.locator(".check")).to_contain_text(SHOWN)

    # The model is the reference moved along x: something is missing, and something is surplus.
    canvas = page.locator("canvas")
    next_frame(page)
    before = canvas.evaluate(COLOURS)
    assert min(before) > 1000, before
    canvas.hover()
    page.mouse.down()
    page.mouse.move(100, 400)
    page.mouse.up()
    next_frame(page)
    assert canvas.evaluate(COLOURS) != before
    page.get_by_label("cut").fill("0.5")
    next_frame(page)
    assert min(canvas.evaluate(COLOURS)) > 0
    page.get_by_label("show").select_option("reference")
    next_frame(page)
    assert canvas.evaluate(COLOURS)[1] == 0

    page.get_by_text("Beside agent-0").click()
    settle(page, "Show alone")
    expect(page.locator(".pair h1")).to_contain_text(["agent-1", "agent-0"])
    page.get_by_role("link", name=re.compile("^Trials")).click()
    page.get_by_label("outcome").select_option("agent_failed")
    settle(page, "exited with status 3")

    page.get_by_role("link", name=re.compile("^Insights")).click()
    settle(page, "not in this folder")
    page.get_by_role("link", name="55", exact=True).click()
    settle(page, "61. subagent")
    cited = page.locator(".cited")
    expect(cited).to_contain_text(re.compile(r"55\. agent.*1,200 in"))
    expect(cited).to_be_in_viewport()
    loads(cited.locator("img").first)
    assert cited.evaluate("(step) => [...step.querySelectorAll('img')].filter((it) => it.naturalWidth).length") == 1
    page.get_by_text("Earlier steps").click()
    page.get_by_role("button", name="▶ 3.0 s").click()
    expect(page.locator(".playing")).to_contain_text("3. agent")
    expect(page.locator("video")).to_have_js_property("currentTime", 3)


def follows_a_run(page):
    journal = out / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:3]))
    with open(out / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        page.goto("about:blank")
        page.goto(url + "#/trials")
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("header")).to_contain_text("running")
        journal.write_bytes(b"".join(lines))
    expect(page.locator("tbody tr")).to_have_count(sum(b'"trial_ended"' in line for line in lines))
    expect(page.locator("header")).not_to_contain_text("running")


def reads_the_report(page):
    """GitHub's own parser, with none of the cleaning that GitHub adds."""
    markdown = (out / "OPTIMIZATION.md").read_text()
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)

    def answer(route):
        path = route.request.url.removeprefix(url)
        if path == "report":
            route.fulfill(body=html, content_type="text/html; charset=utf-8")
        else:
            route.fulfill(path=out / path if path.startswith("figures/") else Path(mermaid, path))

    page.route(url + "**", answer)
    page.goto(url + "report")
    assert page.evaluate(MADE) == [] and page.locator("a").count() == 0 and page.locator("h1").count() == 1
    assert page.locator("details").count() == 4 and page.locator("details details, details h2").count() == 0
    expect(page.locator("table").first).to_contain_text(SHOWN)
    by_task = page.locator("tr", has_text=SHOWN).filter(has_text="0.900").locator("td")
    expect(by_task).to_have_text([re.compile(re.escape(SHOWN)), "0.400", "0.900", "0.950"])
    assert page.locator("img").count() >= 5
    for image in page.locator("img").all():
        loads(image)
    graph = page.locator("pre[lang=mermaid]").text_content()
    drawn = page.evaluate(
        "async (graph) => (await (await import('./index.js')).mermaid.render('lineage', graph)).svg", graph
    )
    assert all(f"agent-{number}" in drawn for number in range(5)) and drawn.count('data-edge="true"') == 4
    for plot in out.glob("figures/*.svg"):
        page.goto(f"{url}figures/{plot.name}")
        assert page.evaluate("document.querySelector('script, img, parsererror')") is None
        for scheme, paper in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(13, 17, 23)")]:
            page.emulate_media(color_scheme=scheme)
            expect(page.locator(".paper")).to_have_css("fill", paper)


with sync_playwright() as playwright:
    expect.set_options(timeout=PATIENCE_MS)
    context = playwright.chromium.launch(executable_path=chromium).new_context()
    context.set_default_timeout(PATIENCE_MS)
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    tour(page, url)
    assert all(address.startswith((url, "blob:", "data:")) for address in requests), requests
    for name in ["page.html", "page.svg"]:
        page.goto(f"{url}file?of={trial}&path=agent/{name}")
        expect(page.locator("pre")).to_contain_text(SHOWN)
    follows_a_run(page)

    page.goto("about:blank")
    requests.clear()
    saved = Path(lab, "saved.html").as_uri()
    tour(page, saved)
    assert all(address.startswith(("file:", "blob:", "data:")) for address in requests), requests
    assert {address for address in requests if address.startswith("file:")} == {saved}
    assert faults == []
    reads_the_report(context.new_page())
