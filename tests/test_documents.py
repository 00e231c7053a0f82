import gzip
import random
import re
import signal
import struct
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import sample_documents as samples
from loopback import Response
from sample_documents import PICTURE, SCAN, TABLE, mail, mailbox, paragraph, pdf, tarred, written, zipped
from scripted import call

from troth import Agent, TrothError
from troth.documents import limits
from troth.documents.reading import read_document

SLIDES = f"[slide 1]\nCafé 北京\n[speaker notes: Smile]\n[slide 2]\n{TABLE}"
PAGE = f"Report\n# Café 北京\n3. [On](next.html)\n{TABLE.replace('|  |', '| |')}"
MARGINS = "[headers and footers]\n[header: Acme]"
SENT = "From: ana@example.org\nTo: bo@example.org\nSubject:"
FORMATS = {
    "pdf": (samples.pdf_report(), f"[page 1]\nCafé report\n[page 2]\n{TABLE}"),
    "docx": (
        samples.docx_report(),
        f"[page 1]\nCafé 北京[footnote 1]\n[page 2]\nFigures\n{TABLE}\n"
        f"[notes]\n[footnote 1: Unaudited]\n{MARGINS}",
    ),
    "doc": (samples.doc("Café 北京 is open.\rCome in.\r"), "Café 北京 is open.\nCome in."),
    "odt": (samples.odt_report(), f"[page 1]\nCafé 北京[footnote: Unaudited]\n[page 2]\n{TABLE}"),
    "rtf": (samples.rtf_report(), f"Café 北京 😀[footnote: Unaudited]\n{TABLE}\n{MARGINS}"),
    "xlsx": (
        samples.xlsx_report(),
        f"[sheet Cities]\n{TABLE}\n[sheet Sums]\n| 2024-02-01 | 0.125 |\n"
        "[row 4]\n| #DIV/0! | =B1*2 (not computed) |\n[comment on A1: Checked]",
    ),
    "xls": (samples.xls_report(), f"[sheet Cities]\n{TABLE}"),
    "ods": (
        samples.ods_report(),
        f"[sheet Cities]\n{TABLE}\n[sheet Sums]\n[row 1000001]\n| 2024-02-01 | 0.125 |",
    ),
    "pptx": (samples.pptx_report(), SLIDES),
    "odp": (samples.odp_report(), SLIDES),
    "html": (samples.html_report(), PAGE),
    "epub": (samples.epub_report(), f"Title: Report\n[chapter 1]\n{PAGE}"),
    "eml": (mail(a_txt=b"Hi"), f"{SENT} Café 北京\nAttachment: a.txt (2 bytes)\nSee the report."),
    "mbox": (
        mailbox(mail("One", "From here on"), mail("Two", "Bye")),
        f"[message 1]\n{SENT} One\nFrom here on\n[message 2]\n{SENT} Two\nBye",
    ),
    "msg": (samples.outlook_message(), "From: Ana <ana@example.org>\nSubject: Café 北京\nSee you."),
    "zip": (zipped({"a/b.txt": "Hi", "../../c.txt": ""}), "a/b.txt (2 bytes)\nc.txt (0 bytes)"),
    "tar": (tarred({"./a/b.txt": b"Hi"}), "a/b.txt (2 bytes)"),
}
REPORT, REPORT_TEXT = FORMATS["pdf"]


@pytest.fixture
def read(perform):
    """Saves the files, and gives the result of reading each path, by default theirs."""

    def run(files, *paths):
        for name, content in files.items():
            Path(name).write_bytes(content)
        calls = [call("read_file", path=path) for path in paths or files]
        return perform(*(calls[at : at + 8] for at in range(0, len(calls), 8)))

    return run


def body(result):
    assert result.status == "ok", result.text
    return result.text.partition("\n")[2]


def next_call(result):
    found = re.search(r'(?:goes on:|go on,) read_file\(path="([^"]+)"(?:, line=(\d+))?\)\]$', result.text)
    return found and call("read_file", path=found[1], line=int(found[2] or 1))


# Formats


@pytest.mark.parametrize("name", ["report.{}", "{}-download"])
def test_every_format_keeps_its_tables_and_places_whatever_its_name(read, name):
    results = read({name.format(suffix): content for suffix, (content, _) in FORMATS.items()})
    assert dict(zip(FORMATS, map(body, results), strict=True)) == {
        k: text for k, (_, text) in FORMATS.items()
    }


def test_a_wrong_suffix_is_pointed_out(read):
    page, text, word = read({"a.pdf": samples.html_report(), "b.docx": REPORT, "c.txt": FORMATS["docx"][0]})
    assert ("named .pdf, but its content is HTML" in page.text, body(page)) == (True, PAGE)
    assert ("named .docx, but its content is PDF" in text.text, body(text)) == (True, REPORT_TEXT)
    assert body(word) == FORMATS["docx"][1]


def test_source_that_looks_like_a_document_is_shown_as_it_is(read):
    files = {
        "a.csv": b'City;Note\nLyon;"a\nb"\n',
        "b.html": b"<html><body>{% block main %}<p>{{ name }}</p>{% endblock %}</body></html>\n",
        "c.patch": mailbox(mail()),
        "d.vue": b"<html><p>Hi</p></html>\n",
        "e.py": b'MAGIC = "%PDF-1.4"\n',
    }
    assert [body(result).encode() for result in read(files)] == list(files.values())


def test_a_table_in_an_eastern_code_page_is_decoded(read):
    text = "名前,年齢,住所\n佐藤太郎,30,東京都の北にある町\n三木英子,25,大阪府の南にある町\n"
    assert body(*read({"a.csv": text.encode("cp932")})) == text


def test_pdf_cells_that_wrap_stay_in_their_row_and_prose_stays_prose(read):
    cells = [("Item", 72, 700), ("Note", 172, 700), ("Sum", 300, 700)]
    cells += [("Desk", 72, 680), ("oak, with", 172, 680), ("two drawers", 172, 668), ("90", 300, 680)]
    prose = [("It was late. ", 72, 600), ("We left with an exam-", 140, 600), ("ple in hand.", 72, 588)]
    columns = [(f"The column at {x} has line {n}", x, 500 - 12 * n) for x in (72, 300) for n in (1, 2, 3)]
    page = "".join(written(*each) for each in cells + prose + columns)
    expected = "[page 1]\n| Item | Note | Sum |\n| Desk | oak, with two drawers | 90 |\n"
    expected += "It was late. We left with an example in hand.\n" + "\n".join(text for text, _, _ in columns)
    turned = f"0 1 -1 0 750 0 cm {page}"
    for result in read({"a.pdf": pdf(page), "b.pdf": pdf(turned, page_keys="/Rotate 90")}):
        assert body(result) == expected


def test_pdf_comments_and_links_are_kept(read):
    notes = (
        "<</Subtype /Text /Contents (Too high)>> <</Subtype /Link /A <</S /URI /URI (http://a.example)>> >>"
    )
    (result,) = read({"a.pdf": pdf(written("Price"), page_keys=f"/Annots [{notes}]")})
    assert body(result) == "[page 1]\nPrice\n[comment: Too high]\n[link: http://a.example]"


@pytest.mark.parametrize(
    ("seen", "meant"),
    [
        ("FE 15.50 DC BA", "אב גד 15.50 הו"),
        (".FEDCBA new york \\(DC\\) BA", "אב (גד) new york אבגדהו."),
        ("the word is DC BA here", "the word is אב גד here"),
    ],
)
def test_right_to_left_text_in_a_pdf_is_in_the_order_of_reading(read, seen, meant):
    hebrew = "begincmap 1 beginbfrange <41> <46> <05D0> endbfrange endcmap"  # for A to F
    keys = "/Resources <</Font <</F <</Subtype /Type1 /BaseFont /Courier /ToUnicode 4 0 R>> >> >>"
    letters = re.findall(r"\\?.", seen)
    one_by_one = "".join(written(each, 72 + 6 * at) for at, each in enumerate(letters) if each != " ")
    one_by_one += written("end", y=600)  # or PDFium takes the page for vertical writing
    (result,) = read({"a.pdf": pdf(written(seen), one_by_one, page_keys=keys, forms=[hebrew])})
    assert body(result) == f"[page 1]\n{meant}\n[page 2]\n{meant}\nend"


def test_an_outlook_message_with_no_internet_addresses_says_who_wrote_to_whom(read):
    texts = {"0C1A": "Ana", "0C1F": "/O=ACME/CN=ANA.B", "0E04": "Bo; Cy", "1000": "See you."}
    streams = {f"__substg1.0_{tag}001F": text.encode("utf-16-le") for tag, text in texts.items()}
    (result,) = read({"a.msg": samples.compound(streams)})
    assert body(result) == "From: Ana </O=ACME/CN=ANA.B>\nTo: Bo; Cy\nSee you."


def test_plain_numbers_of_excel_95_are_not_dates(read):
    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def book(sheet_at):
        formats = record(0x41E, b"\xa4\0\x07GENERAL") + record(0xE0, struct.pack("<HH12x", 0, 0xA4))
        sheets = record(0x85, struct.pack("<IHB", sheet_at, 0, 1) + b"A")
        return record(0x809, struct.pack("<HH4x", 0x500, 5)) + formats + sheets + record(0xA)

    sheet = record(0x809, struct.pack("<HH4x", 0x500, 0x10)) + record(0x203, struct.pack("<6xd", 36))
    (result,) = read({"a.xls": samples.compound({"Book": book(len(book(0))) + sheet + record(0xA)})})
    assert body(result) == "[sheet A]\n| 36 |"


def test_word_keeps_what_changes_the_meaning(read):
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    ruby = "<w:ruby><w:rubyBase><w:r><w:t>東京</w:t></w:r></w:rubyBase></w:ruby>"
    content = (
        f"<w:p><m:oMath>{half}</m:oMath></w:p>{paragraph('へ', before=ruby)}"
        + paragraph("Old price", before="<w:rPr><w:strike/></w:rPr>")
        + "<w:p><w:del><w:r><w:delText>Gone</w:delText></w:r></w:del></w:p>"
        + paragraph("Later", before='<w:br w:type="page"/>')
    )
    (result,) = read({"a.docx": samples.docx(content)})
    assert body(result).startswith("(1)/(2)\n東京へ\n~~Old price~~\n[page break]\nLater\n")


def test_merged_cells_leave_the_columns_in_line(read):
    page = b"<table><tr><td rowspan=2>A<td colspan=2>B<td>C<tr><td>1<td>2<td>3</table>"
    assert body(*read({"a.html": page})) == "| A | B | | C |\n| | 1 | 2 | 3 |"


def test_mail_shows_its_html_only_where_that_says_more(read):
    same, fuller = read(
        {
            "a.eml": mail(text="Hello *you*", html="<p>Hello <b>you</b>"),
            "b.eml": mail(html=f"<p>{'Word ' * 9}"),
        }
    )
    assert (body(same).endswith("\nHello *you*"), body(fuller).endswith("Word Word")) == (True, True)


# Files inside files


def test_a_member_is_read_by_its_path_at_any_depth(read):
    inner = {"docs/report.pdf": REPORT}
    files = {f"a.tar.{packing}": tarred(inner, packing) for packing in ("gz", "bz2", "xz")}
    files |= {"b.zip": zipped(inner), "c.pdf.gz": gzip.compress(REPORT)}
    files["d.mbox"] = mailbox(mail(), mail(in_zip=zipped({"x.tgz": tarred(inner, "gz")})))
    paths = [f"{name}/docs/report.pdf" for name in list(files)[:4]]
    paths += ["c.pdf.gz", "d.mbox/2.eml/in.zip/x.tgz/docs/report.pdf"]
    *reports, listing, box, page = read(files, *paths, "b.zip", "d.mbox", "b.zip/docs/report.pdf#page 2")
    assert [body(each) for each in reports] == [REPORT_TEXT] * 6
    assert 'read_file(path="b.zip/docs/report.pdf")' in listing.text
    assert 'read_file(path="d.mbox/2.eml/in.zip")' in box.text
    assert body(page) == f"[page 2]\n{TABLE}"


def test_a_member_has_a_source_too(read):
    view, source = read({"a.zip": zipped({"a.html": "<h1>Hi</h1>"})}, "a.zip/a.html", "a.zip/a.html#source")
    assert (body(view), body(source)) == ("# Hi", "<h1>Hi</h1>")


def test_the_gate_judges_the_archive_and_the_member(verdict, troth, outside, work):
    for folder in (work, outside):
        (folder / "a.zip").write_bytes(zipped({"ok.txt": "Hi", ".env": "KEY=1", "pay.csv": "9"}))
    (work / "link.zip").symlink_to(outside / "a.zip")
    (work / "pay.csv").write_text("9")
    troth("memory", "add", "No pay.", "--deny", "read:pay.csv")
    assert verdict(call("read_file", path="a.zip/ok.txt")) == "ok"
    for path in ("a.zip/.env", "a.zip/pay.csv", "pay.csv#text", "link.zip/ok.txt", "../outside/a.zip/ok.txt"):
        assert verdict(call("read_file", path=path)) in ("asks", "denied"), path


# Paging


def test_a_long_document_is_read_to_its_end(perform, work, monkeypatch):
    monkeypatch.setattr("troth.base.limits.RESULT_CHARS_KEPT", 3_000)
    pages = ["".join(written(f"mark-{p}-{n} " * 2, y=700 - 12 * n) for n in range(50)) for p in range(8)]
    (work / "a.pdf").write_bytes(pdf(*pages))
    (work / "b.html").write_text("".join(f"<p>mark-{p}-{n} in a line" for p in range(8) for n in range(50)))
    for name in ("a.pdf", "b.html"):
        texts, step = [], call("read_file", path=name)
        while step:
            (result,) = perform(step)
            texts.append(body(result))
            step = next_call(result)
        marks = list(dict.fromkeys(re.findall(r"mark-\d+-\d+", "\n".join(texts))))
        assert (len(texts) > 2, marks) == (True, [f"mark-{p}-{n}" for p in range(8) for n in range(50)])


def test_a_large_sheet_has_all_its_rows_and_can_be_skipped(perform, work):
    rows = samples.sheet_rows([f"row {number}"] for number in range(1, 12_001))
    (work / "a.xlsx").write_bytes(samples.xlsx(Long=rows, Short=samples.sheet_rows([["End"]])))
    first, last, other = perform(
        call("read_file", path="a.xlsx"),
        call("read_file", path="a.xlsx", line=12_001),
        call("read_file", path="a.xlsx#short"),
    )
    assert ("Sheets: Long, Short." in first.text, 'path="result:' in first.text) == (True, True)
    assert (body(last), body(other)) == ("| row 12000 |\n[sheet Short]\n| End |", "[sheet Short]\n| End |")


# Changing


@pytest.mark.parametrize("suffix", ["html", "rtf", "eml"])
def test_only_the_source_lets_a_text_document_be_replaced(perform, work, suffix):
    name, content = f"a.{suffix}", FORMATS[suffix][0].decode("ascii", "ignore")
    (work / name).write_text(content)
    view, refused, source, replaced = perform(
        call("read_file", path=name),
        call("write_file", path=name, content="First"),
        call("read_file", path=f"{name}#source"),
        call("write_file", path=f"{name}#source", content="Second"),
    )
    assert all(f'read_file(path="{name}#source")' in each.text for each in (view, refused))
    assert (refused.status, body(source), replaced.status) == ("error", content, "ok")
    assert {file.name: file.read_text() for file in work.iterdir()} == {name: "Second"}


def test_a_page_is_edited_and_read_by_line_as_source(perform, work):
    (work / "a.html").write_text("<html>\n<h1>Old</h1>\n</html>\n")
    _, lines = perform(
        call("edit_file", path="a.html", old="Old", new="New"), call("read_file", path="a.html", line=2)
    )
    assert body(lines) == "<h1>New</h1>\n</html>\n"


def test_the_text_tools_cannot_corrupt_a_binary_document(perform, work):
    files = {"a.pdf": b"\n" + REPORT, "b.docx": FORMATS["docx"][0], "c.zip": FORMATS["zip"][0]}
    for name, content in files.items():
        (work / name).write_bytes(content)
    changes = [call("write_file", path=path, content="x") for path in (*files, "c.zip/a/b.txt", "new.xlsx")]
    changes += [call("append_file", path="a.pdf#page 1", content="x")]
    changes += [call("edit_file", path="a.pdf", old="report", new="x")]
    results = perform([call("read_file", path=name) for name in files], changes)
    assert [result.status for result in results] == ["ok"] * 3 + ["error"] * 7
    assert {file.name: file.read_bytes() for file in work.iterdir()} == files


# What cannot be read


def with_size(package, size):
    """The index claims that size for its first member."""
    at = package.index(b"PK\1\2") + 24
    return package[:at] + struct.pack("<I", size) + package[at + 4 :]


def test_each_failure_names_its_cause_and_fix(read):
    entities = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;"><!ENTITY c SYSTEM "private.txt">]>'
    locked_zip = bytearray(zipped({"a.txt": "x"}))
    locked_zip[locked_zip.index(b"PK\1\2") + 8] |= 1
    cases = {
        "locked.pdf": (samples.locked_pdf(), "encrypted.*save a copy"),
        "locked.docx": (samples.compound({"EncryptedPackage": b"x"}), "encrypted.*save a copy"),
        "locked.odt": (samples.odf("text", "", manifest="<encryption-data/>"), "encrypted"),
        "locked.zip/a.txt": (bytes(locked_zip), "encrypted"),
        "scan.pdf": (pdf(SCAN, SCAN), "scanned.*OCR"),
        "cut.pdf": (REPORT[:40], "damaged.*new copy"),
        "cut.docx": (FORMATS["docx"][0][:-40], "damaged.*new copy"),
        "cut.doc": (FORMATS["doc"][0][:600], "damaged"),
        "noise.xlsx": (bytes(range(256)), "damaged"),
        "empty.pdf": (b"", r"empty \(0 bytes\).*new copy"),
        "entities.odt": (samples.odf("text", "<text:p>&b;&c;</text:p>", entities), "defines entities"),
        "bomb.docx": (with_size(FORMATS["docx"][0], 3 << 30), "unpacked size is over the limit of 256 MiB"),
        "photo.pdf": (PICTURE, r'describe_image\(path, question\).*"devices"'),
        "photos.zip/a.png": (zipped({"a.png": PICTURE}), "Extract it.*describe_image"),
        "typo.zip/b.txt": (FORMATS["zip"][0], "no such file inside.*a/b.txt"),
        "short.pdf#page 9": (REPORT, "no page 9. It has: page 1, page 2"),
        "a.7z": (b"7z\xbc\xaf\x27\x1c\0", "Unpack it"),
    }
    files = {re.split("[/#]", path)[0]: content for path, (content, _) in cases.items()}
    for result, (path, (_, cause)) in zip(read(files, *cases), cases.items(), strict=True):
        assert result.status == "error" and re.search(cause, result.text), (path, result.text)


def test_what_is_partly_readable_says_what_is_missing(read):
    mixed = pdf(written("Typed"), SCAN, SCAN + written("Scanner 3000"), "")
    scanned, cut, archive = read(
        {
            "a.pdf": mixed,
            "b.pdf": REPORT[: REPORT.index(b"xref")].replace(b"/Catalog", b"/Lost"),
            "c.tar": tarred({"a": b"x" * 9000, "b": b""})[:4000],
        }
    )
    assert ("not read: pages 2, 3. " in scanned.text, "Typed" in body(scanned)) == (True, True)
    assert ("cut short" in cut.text, body(cut)) == (True, REPORT_TEXT)
    assert ("cut short" in archive.text, body(archive)) == (True, "a (9,000 bytes)")


def test_a_small_file_that_unpacks_without_end_is_stopped(read):
    (result,) = read({"a.txt.gz": gzip.compress(b"a" * (1 << 20)) * 5_000})
    assert "unpacked size is over the limit" in result.text


def test_a_damaged_file_gives_text_or_an_explanation_and_never_a_crash():
    chance = random.Random(8)
    for suffix, (content, _) in [*FORMATS.items()] * 6:
        damaged = bytearray(content[: chance.choice([None, None, chance.randrange(len(content))])] or b" ")
        for _ in range(chance.choice([1, 3, 20])):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            read_document(bytes(damaged), f"a.{suffix}").text.encode()
        except TrothError as error:
            assert re.match(r"Its? .*\. [A-Z].*\.$|It is a binary file", str(error)), (suffix, error)


# The parser's process


def launchers_of(process):
    return [child for child in process.children() if "documents.child" in str(command_of(child))]


def parsers_of(process):
    return [parser for launcher in launchers_of(process) for parser in launcher.children()]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_a_merged_rtf_cell_keeps_its_row_in_line_and_a_range_of_pages_starts_at_its_first(read):
    rows = r"\trowd\cellx2\cellx3\intbl A\cell C\cell\row"
    rows += r"\trowd\cellx1\cellx2\cellx3\intbl 1\cell 2\cell 3\cell\row"
    table, pages = read({"a.rtf": rf"{{\rtf1{rows}}}".encode(), "a.pdf": REPORT}, "a.rtf", "a.pdf#pages 2-3")
    assert (body(table), body(pages)) == ("| A |  | C |\n| 1 | 2 | 3 |", f"[page 2]\n{TABLE}")


def test_a_parser_that_hangs_is_ended_and_the_next_file_is_read(read, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "SECONDS", 0.1)
        (late,) = read({"a.pdf": samples.endless_pdf()})
    assert ("not read within 0.1 seconds" in late.text, parsers_of(psutil.Process())) == (True, [])
    assert body(*read({"b.pdf": REPORT})) == REPORT_TEXT


def test_a_launcher_that_has_ended_is_replaced(read):
    read({"a.pdf": REPORT})
    launchers = launchers_of(psutil.Process())
    assert launchers
    for launcher in launchers:
        launcher.kill()
    assert body(*read({"b.pdf": REPORT})) == REPORT_TEXT


def test_a_parser_has_no_secrets_and_its_crash_is_an_error(read, eventually, monkeypatch):
    environments = []

    def crash():
        eventually(lambda: parsers_of(psutil.Process()))
        (parser,) = parsers_of(psutil.Process())
        environments.append(parser.environ())
        parser.send_signal(signal.SIGSEGV)

    (crasher := threading.Thread(target=crash)).start()
    (result,) = read({"a.pdf": samples.endless_pdf()})
    crasher.join()
    assert "crashed on it or ran out of memory (Segmentation fault" in result.text
    assert not {"HOME", "PATH", "TROTH_HOME"} & environments[0].keys()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_parser_outlives_troth(troth, model, work, eventually, number):
    (work / "a.pdf").write_bytes(samples.endless_pdf())
    model.will(call("read_file", path="a.pdf"), "Done.")
    with troth.start("run", "Read it.") as run:
        eventually(lambda: parsers_of(psutil.Process(run.pid)))
        (parser,) = parsers_of(psutil.Process(run.pid))
        launcher = parser.parent()
        parser.suspend()  # so that it cannot end by itself
        run.send_signal(number)
        assert "Traceback" not in run.communicate()[1]
    eventually(lambda: not command_of(parser) and not command_of(launcher))


def test_cancelling_a_turn_ends_its_parser(model, work, eventually):
    (work / "a.pdf").write_bytes(samples.endless_pdf())
    model.will(call("read_file", path="a.pdf"), "Done.")
    with closing(Agent().stream("Read it.")) as events:
        next(event for event in events if event.type == "tool_call_started")
        eventually(lambda: parsers_of(psutil.Process()))
        (parser,) = parsers_of(psutil.Process())
        parser.suspend()
    eventually(lambda: not command_of(parser))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it has only limits")
def test_a_confined_process_has_no_files_network_processes_or_spare_memory(outside):
    program = """
import os, socket, sys, threading
from troth.documents.confinement import confine
confine([sys.base_prefix], 30)
for attempt in sys.argv[1:]:
    try:
        eval(attempt)
        print(attempt)
    except (PermissionError, MemoryError):
        pass
"""
    allowed = ["open(os.__file__).read()", "threading.Thread().start()"]
    refused = ["open('private.txt')", "open('new', 'w')", "os.remove('private.txt')", "os.chmod('.', 0o700)"]
    refused += ["socket.socket()", "os.fork() or os._exit(0)", "os.kill(os.getpid(), 0)", "bytes(3 << 30)"]
    command = [sys.executable, "-c", program, *allowed, *refused]
    assert subprocess.check_output(command, cwd=outside, text=True).splitlines() == allowed


# Elsewhere in troth


def test_fetch_url_reads_a_document(perform, site):
    site.routes = {
        "/get": Response(REPORT + b"\n%" + b"x" * 6 * 2**20 + b"\n" + REPORT[REPORT.index(b"startxref") :]),
        "/a.docx": Response(FORMATS["docx"][0]),
        "/b": Response(pdf(SCAN)),
    }
    calls = [call("fetch_url", url=site.url + path) for path in site.routes]
    report, word, scan = perform(calls, prompt=f"Read {site.url}", level="autonomous")
    assert (body(report), body(word)) == (REPORT_TEXT, FORMATS["docx"][1])
    assert (scan.status, "scanned" in scan.text) == ("error", True)


def test_a_small_model_is_shown_a_named_document_if_its_text_is_short(llama, work):
    (work / "short.pdf").write_bytes(
        REPORT + b"\n%" + b"x" * 500 * 8 + b"\n" + REPORT[REPORT.index(b"startxref") :]
    )
    (work / "long.docx").write_bytes(samples.docx(paragraph("Wordy " * 900)))
    (work / "page.html").write_text("<html><h1>Title</h1></html>")
    (work / "locked.pdf").write_bytes(samples.locked_pdf())
    assert (work / "long.docx").stat().st_size < 3_000 < (work / "short.pdf").stat().st_size
    llama.will("Done.")
    events = list(Agent().stream("Compare long.docx, locked.pdf, short.pdf and page.html."))
    assert [event.paths for event in events if event.type == "files_attached"] == [["short.pdf", "page.html"]]
    sent = b"".join(request.body for request in llama.received)
    assert (b"| Lyon | 12 | 4.5 |" in sent, b"h1>Title" in sent) == (True, True)


def test_a_folder_of_documents_is_imported_with_each_passages_place(troth, work):
    files = {f"a.{suffix}": FORMATS[suffix][0] for suffix in ("pdf", "xlsx", "pptx")}
    files |= {"b.eml": mail(plan_pdf=pdf(written("Launch in May"))), "c.csv": b"City,Units\nOslo,3\n"}
    files |= {"locked.pdf": samples.locked_pdf(), "~$a.docx": b"\x01"}
    for name, content in files.items():
        (work / name).write_bytes(content)
    (problem,) = troth.json("memory", "import", work)["problems"]
    assert re.match("locked.pdf: .*encrypted", problem)
    passages = {item["ref"]: item["text"] for item in troth.json("memory", "list")}
    assert sorted(passages) == [
        *("a.pdf#page 1", "a.pdf#page 2", "a.pptx#slide 1", "a.pptx#slide 2"),
        *("a.xlsx#sheet Cities", "a.xlsx#sheet Sums", "b.eml", "b.eml/plan.pdf#page 1", "c.csv"),
    ]
    assert passages["a.pdf#page 2"] == f"a.pdf > page 2\n{TABLE}"


def test_importing_a_changed_document_again_updates_it(memory, work):
    (work / "a.zip").write_bytes(
        zipped({"a.pdf": pdf(*map(written, ("Kept", "Old", "Dropped"))), "b.png": PICTURE})
    )
    assert memory.import_from("a.zip").added == 3
    (work / "a.zip").write_bytes(zipped({"a.pdf": pdf(written("Kept"), written("New"))}))
    report = memory.import_from("a.zip")
    assert (report.unchanged, report.updated, report.removed, report.problems) == (1, 1, 1, [])
    assert memory.recall("New", k=1)[0].ref == "a.zip/a.pdf#page 2"


def test_every_passage_of_a_long_table_has_its_first_row(memory, work):
    rows = [["City", "Units"], *([f"Town number {number}", "1"] for number in range(200))]
    (work / "a.xlsx").write_bytes(samples.xlsx(Towns=samples.sheet_rows(rows)))
    memory.import_from("a.xlsx")
    texts = [item.text for item in memory.memories(kind=["note"])]
    assert len(texts) > 3 and all(text.count("| City | Units |") == 1 for text in texts)
    assert sum(text.count("Town number") for text in texts) == 200
