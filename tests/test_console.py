"""The web console, as its user meets it in Chromium."""

# ruff: noqa: F401, F811 - fixtures

import re
import threading

import pytest
from console_fixtures import NARROW, browser, chromium, console
from loopback import Response, sse
from playwright.sync_api import expect
from scripted import call, streamed

HOSTILE = "<img src=x onerror=window.hit=1><script>window.hit=1</script>"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def say(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def shows(page, text):
    expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()


def go(page, name):
    page.get_by_role("link", name=name).first.click()


class Slow:
    """A step that streams its first words, and the rest when the test lets it."""

    def __init__(self, first, *rest):
        self.began, self.release, self._words = threading.Event(), threading.Event(), (first, *rest)

    def __call__(self):
        def pieces():
            yield from sse({"choices": [{"index": 0, "delta": {"content": self._words[0]}}]})
            self.began.set()
            self.release.wait(60)
            yield streamed(*({"content": each} for each in self._words[1:])).body

        return Response(pieces(), headers={"Content-Type": "text/event-stream"})


def test_a_link_signs_in_once_and_a_sign_in_can_be_ended(console):
    link, page = console.link(), console.new_context().new_page()
    page.goto(link)
    shows(page, "What shall we do?")
    assert (page.url, page.context.cookies()) == (f"{console.url}/#/chat", [])
    token = page.evaluate("localStorage['troth.token']")
    press(page, "Sign out")
    press(page.get_by_role("dialog"), "Sign out")
    shows(page, "Sign in to troth")
    assert console.server.client(token).get("/api/trust").status_code == 401

    for pasted, answer in ((link, "used already"), (console.link(), "What shall we do?")):
        page.get_by_label("Open the link").fill(pasted)
        page.keyboard.press("Enter")
        shows(page, answer)
    console.server.client(page.evaluate("localStorage['troth.token']")).post("/console/sign-out")
    shows(page, "Sign in to troth")


def test_the_journey_from_a_request_to_an_approval_a_memory_an_undo_and_a_sheet(console):
    file, model = console.work / ".envrc", console.model
    file.write_text("export CITY=Lyon\n")
    page = console.open("chat")
    model.will(
        call("read_file", path=".envrc"),
        call("edit_file", path=".envrc", old="Lyon", new="Porto"),
        "It is **Porto** now.",
    )
    say(page, "Change the city in .envrc to Porto. I prefer window seats.")
    approval = page.get_by_role("group", name="Approval for edit_file")
    expect(approval.locator(".removed, .added")).to_have_text(["-export CITY=Lyon", "+export CITY=Porto"])
    assert "Lyon" in file.read_text()
    press(approval, "Allow once")
    expect(page.locator(".markdown strong")).to_have_text("Porto")
    expect(page.locator("summary", has_text="edit_file")).to_contain_text("Verified")
    assert "Porto" in file.read_text()

    learnt = page.get_by_role("group", name="Remembered")
    press(learnt, "Confirm")
    expect(learnt).to_contain_text("Confirmed")
    confirmed = console.api.get("/api/memory?status=confirmed").json()["items"]
    assert "I prefer window seats." in [item["text"] for item in confirmed]

    press(page, "Undo")
    expect(page.get_by_role("dialog").get_by_role("group", name="Files")).to_have_text(".envrc")
    press(page.get_by_role("dialog"), "Undo")
    shows(page, "Restored .envrc")
    assert "Lyon" in file.read_text()
    press(page, "Redo")
    shows(page, "Redone")
    assert "Porto" in file.read_text()

    model.will(call("create_canvas", kind="sheet", title="Costs", content="100\n200"), "There it is.")
    say(page, "Make a sheet of my costs.")
    cell = page.get_by_role("complementary", name="Canvas").locator('[role=gridcell][data-cell="A3"]')
    cell.click()
    page.keyboard.type("=SUM(A1:A2)")
    page.keyboard.press("Enter")
    expect(cell).to_have_text("300")
    model.will(call("read_canvas"), "That makes 300.")
    say(page, "What is the total?")
    shows(page, "That makes 300.")
    assert "A3: 300 (=SUM(A1:A2))" in model.told()[-1]

    page.set_viewport_size(NARROW)
    page.reload()
    expect(page.locator(".turn")).to_have_count(3)
    expect(page.locator("summary", has_text="This would change .envrc")).to_contain_text("Allowed")
    expect(page.get_by_role("complementary")).to_be_hidden()
    page.locator(".canvas-link").first.click()
    expect(page.locator('[role=gridcell][data-cell="A3"]')).to_have_text("300")


def test_a_reply_streams_and_a_broken_connection_loses_and_repeats_nothing(console):
    page, sockets, is_down = console.page.context.new_page(), [], []

    def relay(socket):
        if is_down:
            socket.close()
        else:
            sockets.extend([socket, socket.connect_to_server()])

    page.route_web_socket(re.compile("session="), relay)
    page.goto(console.url)
    console.model.will(slow := Slow("# Seats\n\nYou like *the window*", ", always."))
    say(page, "Which seats do I like?")
    expect(page.locator(".markdown em")).to_have_text("the window")
    is_down.append(True)
    for socket in sockets:
        socket.close()
    slow.release.set()
    session = page.url.rpartition("/")[2]
    console.model.will(call("write_file", path="seat.txt", content="12A"), "Booked.")
    console.server.say(session, "Book it.")
    expect(page.locator(".turn")).to_have_count(1)
    is_down.clear()
    expect(page.locator(".markdown")).to_have_text(["SeatsYou like the window, always.", "Booked."])
    expect(page.locator(".step")).to_have_count(1)
    expect(page.locator(".said p")).to_have_text(["You: Which seats do I like?", "You: Book it."])

    page.get_by_label("Search chats").fill("booked seats")
    expect(page.locator(".chat-list a")).to_have_text([re.compile("^Which seats")])
    press(page, "Delete this chat")
    press(page.get_by_role("dialog"), "Delete")
    shows(page, "No chat has those words.")


def test_a_running_turn_is_steered_paused_and_stopped(console):
    page, model = console.open("chat"), console.model
    model.will(first := Slow("Thinking"), second := Slow("Shorter then"), "Went on.")
    say(page, "Write a long poem.")
    shows(page, "Thinking")
    say(page, "Keep it short.")
    shows(page, "For its next step")
    first.release.set()
    shows(page, "Shorter then")
    expect(page.locator(".said").last).to_have_text("You steeredYou: Keep it short.")
    assert "Keep it short." in model.requests[-1]["messages"][-1]["content"]

    go(page, "Oversight")
    run = page.get_by_role("listitem").filter(has_text="Write a long poem.")
    press(run, "Pause")
    expect(run).to_contain_text("Paused")
    assert [each["status"] for each in console.api.get("/api/runs").json()["items"]] == ["paused"]
    press(run, "Resume")
    expect(run).to_contain_text("Running")
    go(page, "Traces")
    expect(page.locator(".trace-row", has_text="Write a long poem.")).to_contain_text("Running")
    page.go_back()
    go(run, "Write a long poem.")
    shows(page, "Working")
    page.get_by_role("textbox", name="Message").fill("Then a song.")
    press(page, "Send after")
    shows(page, "Queued")
    page.get_by_role("textbox", name="Message").press("Escape")
    shows(page, "Stopped.")
    shows(page, "A queued message was dropped")
    second.release.set()
    press(page, "Go on")
    shows(page, "Went on.")


def test_hostile_text_stays_text_and_nothing_is_fetched(console, site):
    site.routes["/page"] = Response(HOSTILE, headers={"Content-Type": "text/plain"})
    command = "echo ok\u202e\x1b[2K\r\u200b; rm x"
    reply = (
        f"{HOSTILE}\n\n![chart]({site.url}/pixel.png) [a](javascript:window.hit=1) [b](data:text/html,x) "
        f"[c](/api/config) [d](//elsewhere.example) <{site.url}/auto> [e](mailto:ana@example.org)"
    )
    console.model.will(call("fetch_url", url=f"{site.url}/page"), reply)
    said = console.server.say("hostile", f"Read {site.url}/page {HOSTILE}", level="supervised")
    memory = console.api.post("/api/memory", json={"text": f"The motto is {HOSTILE}"}).json()
    console.model.will(
        call("shell", command=f"--- a/x\n+++ b/x\n {command}"),
        call("write_file", path=".envrc2/.envrc", content=command),
    )

    page, held = console.page, []
    page.route("**/api/sessions/hostile", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/sessions/hostile"):
        console.open("chat/hostile")
    say(page, "Go on with the motto.")  # while the chat still loads
    held[0].continue_()
    links = page.locator(".markdown a")
    expect(links).to_have_text(["Image: chart", f"{site.url}/auto", "e"])
    assert links.evaluate_all("links => links.map(each => each.protocol)") == ["http:", "http:", "mailto:"]
    expect(page.locator(".markdown p").first).to_have_text(HOSTILE)
    page.locator("summary", has_text="fetch_url").click()
    expect(page.get_by_role("group", name="Result")).to_contain_text(HOSTILE)
    escaped = r"echo ok\u202e\x1b[2K\r\u200b; rm x"
    expect(page.get_by_role("group", name="What would run")).to_contain_text(escaped)
    press(page, "Deny")
    expect(page.get_by_role("group", name="What would change")).to_contain_text(r"+echo ok\u202e\x1b[2K\r")
    assert not re.search("[\u202e\x1b\u200b]", page.locator(".approval").text_content())
    press(page, "Deny")
    expect(page.locator("main :is(img, script)")).to_have_count(0)
    assert page.url.endswith("/chat/hostile")

    for route in (f"memory/{memory['id']}", "memory?view=review", f"traces/{said['trace']}"):
        shows(console.open(route), HOSTILE)
        expect(page.locator("main :is(img, script)")).to_have_count(0)
    assert (page.evaluate("window.hit"), [each.path for each in site.received]) == (None, ["/page"])
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = 'text'")
    console.faults = [each for each in console.faults if "TrustedHTML" not in each]


def test_a_fact_has_a_history_links_and_reasons_and_can_be_forgotten(console):
    console.model.will("Noted.", "Noted.", "In Ghent.")
    for session, text in enumerate(("I live in Leeds.", "I live in Ghent.", "Where do I live?")):
        console.server.say(f"home-{session}", text)
    page = console.open("chat/home-2")
    page.get_by_text("Recalled").click()
    page.get_by_text("Why:").first.click()
    shows(page, "Score")

    page.get_by_role("main").focus()
    page.keyboard.type("gm")
    go(page, "Review")
    press(page.get_by_role("listitem").filter(has_text="I live in Ghent."), "Confirm")
    expect(page.get_by_role("link", name="I live in Ghent.")).to_have_count(0)
    go(page, "Memories")
    page.get_by_label("Search memory").fill("live Ghent")
    page.get_by_role("listitem").filter(has_text="Why:").filter(has_text="Confirmed").get_by_role(
        "link"
    ).first.click()
    expect(page.locator(".versions li")).to_have_text(
        [re.compile("Ghent.Confirmed"), re.compile("Leeds.Outdated")]
    )
    expect(page.get_by_role("list", name="Link graph").locator(".replaces")).to_contain_text(
        "I live in Leeds."
    )
    id = page.url.rpartition("/")[2]
    press(page, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_role("heading", level=1)).to_have_text("Memory")
    assert console.api.get(f"/api/memory/{id}").status_code == 404
    console.api.post("/api/memory?bank=club", json={"text": "The club meets on Fridays."})
    go(page, "Review")
    page.get_by_label("Bank").select_option("club")
    shows(page, "The club meets on Fridays.")


def test_a_task_is_added_run_paused_and_cancelled(console):
    page = console.open("tasks")
    press(page, "New task")
    page.get_by_label("What troth should do").fill("Water the fern")
    page.get_by_label("Only remind me").check()
    page.get_by_label("When", exact=True).select_option("cron")
    page.get_by_label("Cron expression").fill("0 9 *")
    press(page, "Add task")
    expect(page.get_by_role("alert")).to_contain_text("has 3 fields, not 5")
    page.get_by_label("Cron expression").fill("0 9 1 1 *")
    expect(page.locator(".next-time")).to_have_text([re.compile(r"Jan 1, \d+, 9:00")] * 3)
    press(page, "Add task")
    go(page, "Water the fern")
    shows(page, "It has not run yet")
    press(page, "Run now")
    shows(page, "Replied")
    press(page, "Pause")
    shows(page, "Paused")
    press(page, "Cancel")
    press(page, "Cancel the task")
    shows(page, "Cancelled")
    console.open("tasks?view=inbox")
    shows(page, "Water the fern")
    press(page, "Mark as seen")
    expect(page.get_by_role("link", name="Inbox", exact=True)).to_be_visible()
    assert console.api.get("/api/inbox?unseen=true").json()["items"] == []


def test_the_level_grants_the_timeline_and_the_charts_show_the_record(console, eventually):
    usage = {
        "prompt_tokens": 10**6,
        "completion_tokens": 7,
        "prompt_tokens_details": {"cached_tokens": 750_000},
    }
    console.model.will(
        call("write_file", path="a/.envrc", content="x"), streamed({"content": "Ok."}, usage=usage)
    )
    trace = console.server.say("record", "Write a/.envrc")["trace"]
    page = console.open("oversight")
    press(page.get_by_role("group", name="Approval for write_file"), "Allow once")
    eventually(lambda: console.api.get(f"/api/traces/{trace}").json()["status"] == "replied")
    (outside := console.folder / "outside.txt").write_text("Words.")
    console.model.will(call("read_file", path=str(outside)), "Read.")
    console.server.say("grant", "Read on.")
    press(page, "Always allow")
    eventually(lambda: console.api.get("/api/sessions/grant").json()["status"] == "replied")
    press(page, "Revoke")
    shows(page, "No standing permission")
    assert console.api.get("/api/grants").json()["items"] == []
    press(page, "Change level")
    page.get_by_role("radio", name="supervised").check()
    press(page, "Save")
    expect(page.locator(".level-name")).to_have_text("supervised")
    assert console.api.get("/api/trust").json()["level"] == "supervised"
    console.api.patch("/api/config", json={"level": "intern"})

    console.open(f"traces/{trace}")
    steps = ["Message", "Model", "Asked you", "Went on", "write_file", "Model", "Reply"]
    expect(page.get_by_role("list", name="Timeline").locator("strong")).to_contain_text(steps)
    shows(page, "1,000,000 in, 7 out")
    go(page, "Usage")
    verified = str(console.api.get("/api/trust").json()["verified"])
    for title, figure in (("Cache reuse", "75%"), ("Trust record", verified)):
        chart = page.get_by_role("figure").filter(has_text=title)
        expect(chart.locator("svg .bar").last).to_be_attached()
        chart.get_by_text("As a table").click()
        expect(chart.get_by_role("row").last.get_by_role("cell").nth(1)).to_have_text(figure)


def test_every_page_fits_a_phone_and_axe_finds_nothing_serious(console):
    reply = "## Plan\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```sh\nls\n```\n\n- See https://example.org and `x`"
    console.model.will("Noted.", call("write_file", path="axe.txt", content="x"), reply)
    console.model.steps.append(call("write_file", path="b/.envrc", content="a\u202e\n"))
    console.server.say("axe-0", "I work at a bakery.")
    trace = console.server.say("axe", "Where do I work? I like rye bread. Write axe.txt.")["trace"]
    console.server.say("axe", "Now b/.envrc.")
    memory = console.api.get("/api/memory?session=axe-0").json()["items"][0]["id"]
    task = console.api.post(
        "/api/tasks", json={"prompt": "Stretch", "every": "9d", "kind": "reminder"}
    ).json()
    console.api.post(f"/api/tasks/{task['id']}/run")
    pages = {
        "chat": "What shall we do?",
        "chat/axe": "troth asks first",
        "oversight": "troth asks first",
        "memory?q=bakery&status=pending": "Why:",
        "memory?view=recalls": "Found",
        f"memory/{memory}": "This memory",
        "traces": "Now b/.envrc.",
        f"traces/{trace}": "Working time",
        "usage?days=7": "By model",
        f"tasks/{task['id']}": "Replied",
        "tasks?view=inbox": "Stretch",
        "tasks": "Stretch",
    }
    page = console.page
    page.set_viewport_size(NARROW)
    for route, words in pages.items():
        shows(console.open(route), words)
        page.locator("details").evaluate_all("folds => folds.slice(0, 4).forEach(each => each.open = true)")
        expect(page.locator(".loading, .allows[aria-disabled]")).to_have_count(0)
        overflow = "boxes => boxes.map(each => each.scrollWidth - each.clientWidth)"
        assert set(page.locator("html, main, .chat-scroll").evaluate_all(overflow)) == {0}, route
        console.check_accessibility()
    press(page, "New task")
    console.check_accessibility()
    page.set_viewport_size({"width": 1440, "height": 900})
    shows(console.open("chat/axe"), "Needs you")
    console.check_accessibility()
    (page := console.new_context().new_page()).goto(console.url)
    shows(page, "Sign in to troth")
    console.check_accessibility(page)
