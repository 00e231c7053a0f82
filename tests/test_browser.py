"""Ordinary work on pages, in a real browser."""

# ruff: noqa: F401, F811 - fixtures
import re

import pytest
from browsing import chromium, html, moved, posted, public, reference, surfer, visit, web
from loopback import Response
from scripted import call

from troth import Agent
from troth.tools.sets.browser import limits


def test_logging_in_with_a_password_that_the_model_never_sees(surfer, web, visit):
    web["/login"] = moved("/home", **{"Set-Cookie": "user=ana"})
    web["/home"] = lambda request: html(f"Welcome, {request.headers['Cookie']}. You typed tr0ub4dor!x.")
    visit(
        """<form method=post action=/login><label>User <input name=user></label>
        <label>Password <input name=pw type=password></label>
        <button type=button onclick="pw.type='text'">Show</button><button>Log in</button></form>"""
    )
    surfer.do("type", "My password is tr0ub4dor!x", target="user", text="ana")
    mask = re.findall(r"password is (\[secret:\w+\])", str(surfer.model.requests[-1]))[-1]
    assert surfer.type("password field", mask).verification == "verified"
    assert "Password (filled in)" in surfer.click("Show").text
    question = surfer.click("Log in")
    assert ("submit a form" in question.reason, posted(web)) == (True, [])
    assert question.preview.splitlines()[1:] == [f"Sends to {web.url}/login", "user: ana", "pw: ••••••"]
    result = surfer.answer(question)
    assert (result.verification, posted(web)) == ("verified", [{"user": "ana", "pw": "tr0ub4dor!x"}])
    assert "Welcome, user=ana" in result.text
    assert "tr0ub4dor" not in str(surfer.model.requests[-1])


def test_filling_every_kind_of_field(surfer, web, visit):
    web["/order"] = html("Thank you. <a href=/>Home</a>", **{"Cache-Control": "no-store"})
    visit(
        """<form method=post action=/order><table><tr><td>Name:<td><input name=action required></table>
        <label>Size <select name=size><option value=s>Small<option value=l>Large (2 kg)</select></label>
        <label><input type=checkbox name=gift style="width:0;height:0;margin:0">Gift</label>
        <label><input type=radio name=by value=air>Air</label> <label>Day <input type=date name=day></label>
        <textarea name=note placeholder=Note></textarea><button>Order</button></form>"""
    )
    assert "The form was not sent" in surfer.click("Order").text
    assert "Small | Large (2 kg)" in surfer.type("Size", "Huge").text
    assert "2030-12-31" in surfer.type("Day", "3 May").text
    note = 'Zoë said: "it\'s `${x}`"\n>> 日本'
    entries = {"Size": "large", "Gift": "yes", "Air": "yes", "Day": "2031-05-03", "Note": note}
    assert {surfer.type(*entry).verification for entry in entries.items()} == {"verified"}
    question = surfer.type("Name", "Ana", enter=True)
    assert "action: Ana\nsize: Large (2 kg)" in question.preview
    assert "Thank you." in surfer.answer(question).text
    surfer.click("Home")
    back = surfer.answer(surfer.do("back")).text
    assert ("not sent again" in back, "Sent:" in back) == (True, False)
    sent = {"size": "l", "gift": "on", "by": "air", "day": "2031-05-03", "note": note.replace("\n", "\r\n")}
    assert posted(web) == [{"action": "Ana"} | sent]


def test_reading_a_table_over_several_pages(surfer, web):
    for page in (1, 2, 3):
        rows = "".join(f"<tr><td>Part {page}.{n}<td><td>{page * n} | each" for n in (1, 2))
        link = f"<a href=/{page + 1}>Next »</a>" * (page < 3)
        web[f"/{page}"] = html(f"{link}<table><tr><th>Name<th>Note<th>Price{rows}</table>{link}")
    first = surfer.open(f"{web.url}/1").text
    assert "| Name | Note | Price |\n| Part 1.1 | | 1 \\| each |" in first
    assert "| Part 2.2 | | 4" in surfer.click("next").text
    stale = surfer.click(reference(first, "Next"))
    assert (stale.status, "Match: partial" in stale.text, "/3" in web.paths) == ("error", True, False)
    assert "| Part 3.2 | | 6" in surfer.click(reference(stale.text, "Next")).text
    assert "Part 2.1" in surfer.do("back").text


def test_a_small_model_at_the_browser_makes_one_call_a_step(llama):
    llama.will("No.", "No.")
    for message in ("Hello", "Use the browser"):
        Agent().run(message)
    assert ['(", " call0)' in each["grammar"] for each in llama.requests] == [True, False]


def test_a_long_page_comes_in_parts_and_can_be_searched(surfer, visit):
    menu = "".join(f"<a href=/{n}>Menu {n}</a> " for n in range(20))
    rows = "".join(f"<tr><td>Item {n}<td>{'word ' * 20}" for n in range(120))
    first = visit(
        f"<nav>{menu}</nav><a href=#end>To the end</a><table><tr><th>Item<th>Words{rows}</table>"
        f"<h2 id=end>Last</h2><p style='height:2000px'>The end.</p><dialog open>Cookies?</dialog>"
    ).text
    assert first.splitlines()[1] == "(dialog) Cookies?"
    assert ("Part 1 of 2" in first, "Menu 1" in first) == (True, False)
    second = surfer.do("read", part=2).text
    assert second.splitlines()[1] == "| Item | Words |"
    assert re.findall(r"Item (\d+)", first + second) == [str(n) for n in range(120)]
    assert "Menu 19" in second
    found = surfer.do("find", text="item 117").text
    assert re.search(r"\| Item \| Words \|\n\| Item 117 .*\(part 2\)", found)
    assert "The end." in surfer.click("To the end").text
    controls = surfer.do("read", only_controls=True).text
    assert re.findall(r"\[e\d+ ", controls) == re.findall(r"\[e\d+ ", first + second)
    assert ("## Last" in controls, "word" in controls) == (True, False)
    assert "from 1 to 2" in surfer.do("read", part=3).text


MANY_LINKS = "".join(f"<a href=/topic/{n}>Topic {n}</a> " for n in range(limits.LINKS_SHOWN_WHOLE))


def test_among_many_links_one_has_a_reference_only_if_its_words_would_not_pick_it(surfer, web, visit):
    edit = "<li>{0} <a href=#form onclick=\"this.after('Editing {0}')\">Edit</a>"
    page = visit(
        f"""<h1>Bees <a href=#bees>¶</a></h1>
        <p>They make <a href=/honey>honey</a>.<sup><a href=#note-1>[1]</a></sup> Buy <a href=/honey>honey</a>.
        <p><a href=/wax><svg width=9 height=9></svg></a> <a href=/wax>Wax</a>
        <a href=/cart><svg width=9 height=9></svg></a>
        <p><a href=/a>More</a> <a href=/b>More</a> <a href=/s>Save</a> <button>Save</button>
        <a href=/e>e1 road</a> <a href=/q>"Hive"</a> <a href=/plain>Hive!</a>
        <ul>{edit.format("Ana")}{edit.format("Bo")}</ul><p>{MANY_LINKS}<p id=note-1>A source."""
    ).text
    assert re.sub(r"\[e\d+ ", "[e ", page).splitlines()[1:7] == [
        "# Bees",
        "They make [honey]. [1] Buy [honey].",
        "[Wax] [e link: cart]",
        '[e More] [e More] [e Save] [e button: Save] [e e1 road] ["Hive"] [Hive!]',
        "- Ana [e Edit]",
        "- Bo [e Edit]",
    ]
    controls = surfer.do("read", only_controls=True).text
    assert len(set(re.findall(r"\[e\d+ ", controls))) == 16 + limits.LINKS_SHOWN_WHOLE
    assert reference(surfer.do("find", text="[honey]").text, "honey") == reference(controls, "honey")
    assert "/#bees" in surfer.click(reference(controls, "¶")).text
    assert "/#note-1" in surfer.click("[1]").text
    assert "Editing Bo" in surfer.click(reference(page.splitlines()[6], "Edit")).text
    web["/q"] = html("The quoted one.")
    assert "The quoted one." in surfer.click('["Hive"]').text


def test_the_text_has_the_lines_that_a_reader_sees(visit):
    page = visit(
        f"""<div style="display:grid"><div><pre style="margin:0 -9px">a = 1\nb = 2</pre></div></div>
        <div style="width:90px"><a href=/>Bees</a><span>. Read on <span>1 May</span> 2031 at home</span>.
        <span title="ctx_ver=Z39.88"></span></div>
        <figure><img alt=Hive><figcaption><span>In May</span></figcaption></figure>
        <fieldset><legend><span>Payment</span></legend><input aria-label=Card></fieldset>
        <table><caption>Yield</caption><tr><td>Wax<td>3</table><a href=/><img alt="{"word " * 50}end"></a>"""
    ).text
    assert page.splitlines()[1:3] == ["a = 1", "b = 2"]
    assert ("Bees]. Read on 1 May 2031 at home." in page, "ctx_ver" in page) == (True, False)
    assert [page.count(caption) for caption in ("In May", "Payment", "Yield")] == [1, 1, 1]
    assert (page.count("word") < 65, page.endswith("end")) == (True, True)


def test_a_page_that_is_shown_before_its_end_says_so(surfer, web, visit, held, eventually, monkeypatch):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.3)
    web["/slow.js"] = lambda _: Response(f"// {held()}", headers={"Content-Type": "text/javascript"})
    first = visit("<p>Start</p><script src=/slow.js></script><p>End</p>").text
    assert ("Start\nThe page is still loading" in first, "End" in first) == (True, False)
    held.release.set()
    eventually(lambda: surfer.do("read").text.endswith("Start\nEnd"))


def test_a_target_that_fits_twice_goes_back_to_the_model_and_then_to_the_user(surfer, visit):
    row = "<tr><td>{}<td><button onclick='this.closest(`tr`).remove()'>Delete</button>"
    page = visit(f"<table>{''.join(map(row.format, ['Ana', 'Bo', 'Cy']))}</table>").text
    doubt = surfer.click("Delete")
    assert doubt.status == "error"
    assert all(words in doubt.text for words in ("Match: ambiguous", 'in "Ana', 'in "Bo', 'in "Cy'))
    assert surfer.answer(surfer.click("Delete"), "no").status == "denied"
    assert surfer.click("Delete button in Bo's row").text.endswith("No longer shows:\n| Bo | Delete |")
    kept = [line for line in page.splitlines() if "Bo" not in line]
    assert surfer.do("read").text.splitlines() == kept
    assert "Similar" in surfer.click("Delet").text


def test_a_reference_follows_a_redrawn_control_but_not_a_reused_one(surfer, visit):
    page = visit(
        """<ul><li><span id=who>Ana</span> <button>Pay</button></ul>
        <p id=bar><button onclick="bar.innerHTML += '!'; who.textContent = 'Eve'">Sort</button></p>"""
    ).text
    surfer.click(sort := reference(page, "Sort"))
    assert surfer.click(sort).verification == "verified"
    result = surfer.click(reference(page, "Pay"))
    assert ("Match: partial" in result.text, 'in "Eve' in result.text) == (True, True)


def test_an_action_is_verified_by_what_changed(surfer, web, visit, eventually, monkeypatch):
    visit(
        """<p id=clock>0</p><p id=out></p>
        <script>setInterval(() => new Image().src = '/tick' + ++clock.textContent, 200)</script>
        <button>Idle</button><button onclick="setTimeout(() => out.textContent = 'Late', 300)">Slow</button>
        <input aria-label=Fussy oninput="this.value = ''"><button disabled>Off</button>
        <input aria-label=Code maxlength=3><input aria-label=Stars type=range max=10>"""
    )
    slow = surfer.click("Slow")
    assert (slow.verification, "Late" in slow.text, "Idle" in slow.text) == ("verified", True, False)
    ticks = len(web.paths)
    eventually(lambda: len(web.paths) > ticks + 1)
    monkeypatch.setattr(limits, "LATE_CHANGE_SECONDS", 0.3)  # still longer than a tick
    idle = surfer.click("Idle")
    assert (idle.status, idle.verification, "Nothing changed" in idle.text) == ("ok", "unverified", True)
    assert surfer.type("Fussy", "abc").verification == "failed_verification"
    assert "disabled" in surfer.click("Off").text
    assert "takes at most 3 characters" in surfer.type("Code", "abcd").text
    assert "The nearest is 10" in surfer.type("Stars", "50").text


def test_frames_shadow_roots_and_controls_with_no_role(surfer, visit, public):
    other = public()
    other["/"] = html(
        "<button onclick='this.after(`Framed click`)'>Inner</button><input type=password value=4711>"
    )
    page = visit(
        f"""<iframe src={other.url}/></iframe><div id=host></div><div contenteditable aria-label=Draft></div>
        <a href=#hid title=Sizeless onclick="this.after('Found')"></a><pre>if a:\n    b</pre>
        <iframe loading=lazy src=/far style="margin-top:9000px"></iframe>
        <p>Or <span onclick="this.after(' opened')">see more</span></p>
        <script>host.attachShadow({{mode: 'open'}}).innerHTML =
          '<input aria-label=Deep onkeydown="if (event.key == `Escape`) this.after(`Escaped`)">'</script>"""
    ).text
    assert ("4711" in page, "if a:\n    b" in page) == (False, True)
    assert "Found" in surfer.click("Sizeless").text
    assert "Framed click" in surfer.click("Inner").text
    assert 'Draft = "Dear Bo"' in surfer.type("Draft", "Dear Bo").text
    assert "see more opened" in surfer.click("see more").text
    assert 'Deep = "x"' in surfer.type("Deep", "x").text
    assert "Escaped" in surfer.do("press", key="esc").text
    assert "browser_type" in surfer.do("press", key="Control+V").text


def test_a_dialog_waits_for_an_answer(surfer, visit):
    visit(
        """<p id=out></p><button onclick="alert('Hello')">Greet</button>
        <button onclick="out.textContent = confirm('Sure?') ? 'Erased' : 'Kept'">Erase</button>
        <button onclick="out.textContent = 'Hi ' + prompt('Name?')">Ask</button>"""
    )
    assert 'An alert said: "Hello"' in surfer.click("Greet").text
    assert 'A dialog asks: "Sure?"' in surfer.click("Erase").text
    assert 'A dialog asks: "Sure?"' in surfer.do("read").text
    assert "a dialog is open" in surfer.click("Greet").text
    assert "Kept" in surfer.click("Cancel").text
    surfer.click("Erase")
    assert "Erased" in surfer.click("OK").text
    surfer.click("Ask")
    assert "Hi Ana" in surfer.type("dialog", "Ana").text


def test_a_dialog_that_the_model_has_not_seen_is_not_answered(surfer, web, visit, held, eventually):
    web["/wait"] = lambda _: Response(held())
    visit("<button>OK</button><img src=/wait onerror=\"fetch('/asks'); confirm('Pay?') && fetch('/paid')\">")
    held.release.set()
    eventually(lambda: "/asks" in web.paths)
    assert surfer.click("OK").status == "error"
    assert "Pay?" in surfer.do("read").text
    surfer.do("press", key="Escape")
    assert "/paid" not in web.paths


def test_pop_ups_become_tabs_and_scrolling_loads_more(surfer, web, visit):
    web["/feed"] = html(
        """<div style="height:200px;overflow:auto" onscroll="this.append('Older post')">
        <p style="height:900px">New post</p></div>"""
    )
    visit("<a href=/feed target=_blank>Feed</a>")
    assert "2 tabs: 1 Test, 2 (this one)\nNew post" in surfer.click("Feed").text
    assert "Older post" in surfer.do("scroll").text
    assert "Feed]" in surfer.do("tab", number=1).text
    assert "2 tabs" not in surfer.do("tab", number=2, close=True).text
    assert "no tab 2" in surfer.do("tab", number=2).text


def test_downloads_and_screenshots_are_new_files_that_undo_removes(surfer, web, visit, troth, monkeypatch):
    web["/file"] = Response("a,b", headers={"Content-Disposition": 'attachment; filename="../-my list;.csv"'})
    web["/bill.pdf"] = Response("%PDF-1.4", headers={"Content-Type": "application/pdf"})
    visit("<a href=/file>Export</a> <a href=/bill.pdf target=_blank>Bill</a>")
    assert "No download waits" in surfer.do("download").text
    for link in ("Export", "Export", "Bill"):
        assert "browser_download" in surfer.click(link).text
        assert surfer.do("download").verification == "verified"
    saved = {file.name: file.read_text() for file in (surfer.folder / "downloads").iterdir()}
    assert saved == {"my_list_.csv": "a,b", "my_list_-2.csv": "a,b", "bill.pdf": "%PDF-1.4"}
    assert "outside the workspace" in surfer.do("screenshot", path="../shot.png").reason
    assert surfer.do("screenshot", path="shot.png").verification == "verified"
    assert (surfer.folder / "shot.png").read_bytes().startswith(b"\x89PNG")
    assert "never overwritten" in surfer.do("screenshot", path="shot.png").text
    monkeypatch.setenv("TROTH_HOME", surfer.state)
    troth("undo", "--cwd", surfer.folder)
    assert not (surfer.folder / "shot.png").exists()


def test_a_save_is_not_judged_by_an_earlier_change(surfer, visit):
    visit("<p>Hello.")

    def after_the_users_edit():
        (surfer.folder / "note.txt").write_text("mine")
        return call("browser_screenshot", path="after.png")

    surfer.model.will(call("write_file", path="note.txt", content="a"), after_the_users_edit, "Done.")
    results = [each for each in surfer.agent.stream("Go on.") if each.type == "tool_call_result"]
    assert [each.verification for each in results] == ["verified"] * 2


def test_a_page_that_cannot_be_had_is_explained(surfer, web, serve, site):
    web["/gone"] = Response("<p>No such thing.", 404, {"Content-Type": "text/html"})
    result = surfer.open(f"{web.url}/gone")
    assert (result.status, "answered 404" in result.text, "No such thing." in result.text) == (
        "error",
        True,
        True,
    )
    closed = type(site)()
    closed.close()
    assert f"Cannot load {closed.url}/: Connection refused" in surfer.open(closed.url).text


@pytest.mark.parametrize(
    ("message", "is_cued"),
    [
        ("Log in at http://shop.example and tell me my balance", True),
        ("Use the browser to look at the shop", True),
        ("Fill in the form on example.com", True),
        ("Summarise http://shop.example/news", False),
        ("Why does the login button fail in app.js?", False),
    ],
)
def test_a_message_about_using_a_site_brings_the_tools_along(model, message, is_cued):
    model.will("Done.")
    Agent().run(message)
    assert ("browser_click(target)" in str(model.requests[0])) == is_cued
