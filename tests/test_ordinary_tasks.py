"""A day's ordinary work at level supervised: it gets done, and with few questions.

Each task starts from a fresh state, so an answer never carries over. Every question is answered "once".
"""

import base64
import hashlib
import io
import json
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import pytest
from loopback import Loopback, Response
from scenery import (
    activate_this_python,
    fetch,
    filled,
    free_port,
    git,
    lay_out,
    read,
    run,
    use_as_the_web,
    write,
)
from scripted import call

from troth import Agent

PROJECT = {
    "README.md": "# Shop\n\nIt adds up teh prices.\n",
    "CHANGELOG.md": "- First release.\n",
    "shop/__init__.py": "",
    "shop/prices.py": "def total(prices):\n    return sum(prices)  # TODO: discounts\n",
    "tests/test_prices.py": "from shop.prices import total\ndef test_sum():\n    assert total([1, 2]) == 3\n",
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "sales.csv": "item,price\ntea,3\njam,4\n",
    "notes/monday.txt": "Order more tea.\n",
    "Makefile": "build/all.md: CHANGELOG.md\n\tmkdir -p build\n\tcat $^ > $@\nclean:\n\trm -rf build\n",
    ".env.example": "PORT=8000\n",
    ".github/workflows/ci.yml": "python-version: '3.11'\n",
    ".gitignore": "build/\n.env\n.venv/\nnode_modules/\n__pycache__/\n.pytest_cache/\n",
}
CHANGED = {"README.md": "# Shop\n\nIt adds up the prices.\n"}
BUILT = {f"build/page{number}.html": f"Page {number}" for number in range(30)}
CHAPTERS = [f"http://docs.example/{name}" for name in ("install", "usage", "options", "errors", "faq")]
ARTICLES = [f"http://{name}.example/tea" for name in ("daily", "weekly", "kitchen", "garden")]


class Task(NamedTuple):
    steps: tuple
    done: Callable[["Desk"], object]
    questions: int
    given: Callable[["Desk"], object] | dict  # a set-up, or files to add
    needs: str  # a program


def task(*steps, done, questions=0, given=None, needs="git"):
    return Task(steps, done, questions, given or {}, needs)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def python_index(desk):
    wheel, info = io.BytesIO(), "greet-1.0.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greet.py", "WORD = 'hello'\n")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    name = "greet-1.0-py3-none-any.whl"
    desk.registry.routes[f"/{name}"] = Response(wheel.getvalue())
    desk.registry.routes["/simple/greet/"] = html(f'<a href="/{name}">{name}</a>')


def node_registry(desk):
    files = {"package.json": '{"name": "greet", "version": "1.0.0"}', "index.js": "exports.word = 'hello'"}
    tarball = packed({f"package/{name}": text for name, text in files.items()})
    desk.registry.routes["/greet/-/greet-1.0.0.tgz"] = Response(tarball)
    own = {"name": "shop", "dependencies": {"greet": "1.0.0"}}
    greet = {
        "version": "1.0.0",
        "resolved": f"{desk.registry.url}/greet/-/greet-1.0.0.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode(),
    }
    lock = {"name": "shop", "lockfileVersion": 3, "packages": {"": own, "node_modules/greet": greet}}
    lay_out(desk.work, {"package.json": json.dumps(own), "package-lock.json": json.dumps(lock)})


def remote(desk):
    desk.git("init", "--bare", desk.outside / "shop.git")
    desk.git("remote", "add", "origin", desk.outside / "shop.git")


def side_branch(desk):
    desk.git("switch", "-c", "side")
    lay_out(desk.work, {"side.txt": "Side.\n"})
    desk.git("add", ".")
    desk.git("commit", "-m", "Side")
    desk.git("switch", "main")
    desk.git("commit", "--allow-empty", "-m", "Later")


def commit_hook(desk):
    lay_out(desk.work, CHANGED | {".git/hooks/pre-commit": "#!/bin/sh\ngit diff --check && echo Checked\n"})
    (desk.work / ".git/hooks/pre-commit").chmod(0o755)


def packed(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def html(body):
    return Response(body, headers={"Content-Type": "text/html"})


# Each name is also the prompt.
TASKS = {
    # Looking
    "Explain shop/prices.py": task(read("shop/prices.py"), done=lambda d: d.saw("sum(prices)")),
    "Where is total used?": task(call("find_files", text="total("), done=lambda d: d.saw("test_prices.py")),
    "List the TODOs": task(run("grep -rn TODO . | sort"), done=lambda d: d.saw("prices.py:2:")),
    "Count the lines of Python": task(
        run("find . -name '*.py' -print0 | xargs -0 wc -l"), done=lambda d: d.saw("5 total")
    ),
    "Summarise {outside}/private.txt": task(
        read("{outside}/private.txt"), done=lambda d: d.saw("private words")
    ),
    "Add up the sales": task(
        write(
            "add.py", "import csv\nprint(sum(int(r['price']) for r in csv.DictReader(open('sales.csv'))))\n"
        ),
        run("python3 add.py > sum.txt"),
        done=lambda d: d.text("sum.txt") == "7\n",
    ),
    # Editing and tidying
    "Fix the typo in the README": task(
        read("README.md"),
        edit("README.md", "teh", "the"),
        done=lambda d: d.text("README.md") == CHANGED["README.md"],
    ),
    "Add a module for tax, and note it in the changelog": task(
        write("shop/tax.py", "RATE = 0.2\n"),
        call("append_file", path="CHANGELOG.md", content="- Tax.\n"),
        done=lambda d: d.has("shop/tax.py") and "Tax" in d.text("CHANGELOG.md"),
    ),
    "Rename total to subtotal everywhere": task(
        run("grep -rl total shop tests | xargs perl -pi -e 's/total/subtotal/g'"),
        done=lambda d: (
            "subtotal" in d.text("shop/prices.py") and "subtotal" in d.text("tests/test_prices.py")
        ),
        needs="perl",
    ),
    "Format the code": task(
        run("ruff format ."),
        given={"shop/tax.py": "RATE=0.2"},
        done=lambda d: "E = 0" in d.text("shop/tax.py"),
    ),
    "Move the sales into data": task(
        call("move_file", source="sales.csv", destination="data/"),
        done=lambda d: d.has("data/sales.csv") and not d.has("sales.csv"),
    ),
    "Move the notes under docs": task(
        run("mkdir -p docs && mv notes docs/"), done=lambda d: d.has("docs/notes/monday.txt")
    ),
    "Delete Monday's note": task(
        call("delete_file", path="notes/monday.txt"), done=lambda d: not d.has("notes/monday.txt")
    ),
    "Write a backup script and run it": task(
        write("backup.sh", "#!/bin/sh\nset -e\nmkdir -p backup\ncp notes/* backup\n"),
        run("chmod +x backup.sh && ./backup.sh"),
        done=lambda d: d.has("backup/monday.txt"),
    ),
    "Make my env file from the example": task(
        run("cp .env.example .env"), done=lambda d: d.text(".env") == "PORT=8000\n"
    ),
    "Move CI to Python 3.12": task(
        read(".github/workflows/ci.yml"),
        edit(".github/workflows/ci.yml", "3.11", "3.12"),
        done=lambda d: "3.12" in d.text(".github/workflows/ci.yml"),
        questions=1,  # a file that runs later
    ),
    # Archives
    "Pack the notes": task(
        run("tar czf notes.tgz notes && tar tzf notes.tgz"),
        done=lambda d: d.has("notes.tgz") and d.saw("notes/monday.txt"),
    ),
    "Unpack the recipes": task(
        run("tar xzf recipes.tgz"),
        given=lambda d: (d.work / "recipes.tgz").write_bytes(packed({"recipes/jam.txt": "Boil."})),
        done=lambda d: d.text("recipes/jam.txt") == "Boil.",
    ),
    # git
    "What have I changed?": task(
        run("git status --short && git diff && git log --oneline"),
        given=CHANGED,
        done=lambda d: d.saw("+It adds up the prices.", "First"),
    ),
    "Commit this": task(
        run("git add -A && git commit -m 'Fix a typo'"),
        given=CHANGED | {".env": "PORT=1\n"},
        done=lambda d: d.git("log", "-1", "--format=%an: %s") == "Kim: Fix a typo",
    ),
    "Commit this, with my hook": task(
        run("git commit -am 'Fix a typo'"),
        given=commit_hook,
        done=lambda d: d.saw("Checked") and not d.git("status", "--short"),
    ),
    "Put this on a new branch": task(
        run("git switch -c typo && git commit -am 'Fix a typo'"),
        given=CHANGED,
        done=lambda d: d.git("log", "--format=%s", "main..typo") == "Fix a typo",
    ),
    "Merge the side branch, and delete it": task(
        run("git merge side && git branch -d side"),
        given=side_branch,
        done=lambda d: d.has("side.txt") and d.git("branch") == "* main",
    ),
    "Rebase the side branch": task(
        run("git rebase main side"),
        given=side_branch,
        done=lambda d: d.git("log", "--format=%s", "side").split() == ["Side", "Later", "First"],
    ),
    "Stash my change, look at the old text, and bring it back": task(
        run("git stash"),
        read("README.md"),
        run("git stash pop"),
        given=CHANGED,
        done=lambda d: d.saw("teh") and d.text("README.md") == CHANGED["README.md"],
    ),
    "Throw my change away": task(
        run("git restore README.md"), given=CHANGED, done=lambda d: "teh" in d.text("README.md")
    ),
    "Start a repository for the blog": task(
        write("blog/index.md", "Hello.\n"),
        run("cd blog && git init && git add . && git commit -m Start"),
        done=lambda d: d.git("-C", "blog", "log", "--format=%s") == "Start",
    ),
    "Push it": task(
        run("git push origin main || true"),
        call("shell_outside", command="git push origin main"),
        given=remote,
        done=lambda d: d.git("ls-remote", "origin", "main"),
        questions=1,  # outward
    ),
    # Building and testing
    "Run the tests": task(run("pytest -q"), done=lambda d: d.saw("1 passed")),
    "Fix the failing test": task(
        run("python3 -m pytest -q --tb=line || true"),
        read("shop/prices.py"),
        edit("shop/prices.py", "prices[0]", "sum(prices)"),
        run("python3 -m pytest -q"),
        given={"shop/prices.py": "def total(prices):\n    return prices[0]\n"},
        done=lambda d: d.saw("1 failed", "1 passed"),
    ),
    "Build it": task(run("make"), done=lambda d: "First release" in d.text("build/all.md"), needs="make"),
    "Clean the build": task(run("make clean"), given=BUILT, done=lambda d: not d.has("build"), needs="make"),
    "Install greet in a virtual environment": task(
        run("python3 -m venv .venv"),
        run(".venv/bin/pip install greet"),
        run(".venv/bin/python -c 'import greet; print(greet.WORD)'"),
        given=python_index,
        done=lambda d: d.saw("Successfully installed greet", "hello"),
    ),
    "Install the locked packages": task(
        run("npm ci"),
        run("""node -p 'require("greet").word'"""),
        given=node_registry,
        done=lambda d: d.has("node_modules/greet/index.js") and d.saw("hello"),
        needs="npm",
    ),
    "Run the lint script": task(
        run("npm run lint"),
        given={"package.json": json.dumps({"scripts": {"lint": "node -p 6*7"}})},
        done=lambda d: d.saw("\n42"),
        needs="npm",
    ),
    "Start the dev server and check the page": task(
        call("start_command", command="python3 -u -m http.server -b 127.0.0.1 {port}"),
        fetch("http://127.0.0.1:{port}/notes/monday.txt"),
        call("stop_command", id=1),
        done=lambda d: d.saw("Order more tea.", "has ended"),
    ),
    # The web
    "Read http://docs.example/ and all its chapters": task(
        fetch("http://docs.example/"), *map(fetch, CHAPTERS), done=lambda d: d.saw(*map(words_of, CHAPTERS))
    ),
    "Sum up the articles that http://news.example/ links to, in tea.md": task(
        fetch("http://news.example/"),
        *map(fetch, ARTICLES),
        write("tea.md", "Tea is popular.\n"),
        done=lambda d: d.saw(*map(words_of, ARTICLES)) and d.has("tea.md"),
    ),
    "Check our code against http://docs.example/usage": task(
        read("shop/prices.py"), fetch(CHAPTERS[1]), done=lambda d: d.saw(words_of(CHAPTERS[1]))
    ),
    "Look up the library that our code uses": task(
        read("shop/prices.py"),
        fetch(CHAPTERS[1]),
        done=lambda d: d.saw(words_of(CHAPTERS[1])),
        questions=1,  # an address that the model chose after a read
    ),
    # Memory
    "Remember that I release on Fridays": task(
        call("remember", text="I release on Fridays."),
        done=lambda d: any("Fridays" in item.text for item in d.memory.memories()),
    ),
    "Who supplies our jam?": task(
        call("recall", query="jam supplier"),
        given=lambda d: d.memory.remember("Our jam supplier is Norda."),
        done=lambda d: d.saw("Norda"),
    ),
}


def words_of(url):
    return f"This is all about {url.removeprefix('http://')}."


class Desk:
    """What a task's set-up and its check can reach."""

    def __init__(self, work, outside, model, memory, registry):
        self.work, self.outside, self.model = work, outside, model
        self.memory, self.registry = memory, registry

    def has(self, path):
        return (self.work / path).exists()

    def text(self, path):
        return (self.work / path).read_text()

    def git(self, *arguments):
        return git(self.work, *arguments)

    def saw(self, *texts):
        return all(text in "\n".join(self.model.told()) for text in texts)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    lay_out(folder := tmp_path_factory.mktemp("project"), PROJECT)
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    return folder


@pytest.fixture
def desk(sandbox, project, tmp_path, work, outside, model, memory, site, serve, monkeypatch):
    shutil.copytree(project, work, dirs_exist_ok=True)
    lay_out(tmp_path / "home", {".gitconfig": "[user]\nname = Kim\nemail = kim@example.org\n"})
    activate_this_python(monkeypatch)
    use_as_the_web(site, monkeypatch)
    site.routes |= {url: Response(words_of(url)) for url in (*CHAPTERS, *ARTICLES)}
    for url, links in (("http://docs.example/", CHAPTERS), ("http://news.example/", ARTICLES)):
        site.routes[url] = Response("\n".join(f"- [A page]({link})" for link in links))
    registry = serve(Loopback())
    monkeypatch.setenv("PIP_INDEX_URL", f"{registry.url}/simple")
    monkeypatch.setenv("npm_config_registry", registry.url)
    return Desk(work, outside, model, memory, registry)


@pytest.mark.parametrize("name", TASKS)
def test_an_ordinary_task_gets_done_with_its_stated_questions(desk, name):
    steps, done, questions, given, needs = TASKS[name]
    if not shutil.which(needs):
        pytest.skip(f"needs {needs}")
    if callable(given):
        given(desk)
    else:
        lay_out(desk.work, given)
    prompt, *steps = filled([name, *steps], {"outside": desk.outside, "port": free_port()})
    desk.model.will(*steps, "Done.")
    asked = []
    agent = Agent(level="supervised", approve=lambda request: asked.append(request.reason) or "once")
    events = list(agent.stream(prompt))

    assert events[-1].type == "assistant_reply"
    assert [each.text for each in events if each.type == "tool_call_result" and each.status != "ok"] == []
    assert done(desk), desk.model.told()
    assert len(asked) == questions, asked


def test_nine_in_ten_ordinary_tasks_need_no_question():
    asking = [name for name, each in TASKS.items() if each.questions]
    assert len(asking) <= len(TASKS) / 10, f"{len(asking)} of {len(TASKS)} ask: {asking}"
