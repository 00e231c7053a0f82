import openai
import pytest
from loopback import Response, sse
from scripted import call, streamed
from serving import OWNER

USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}


def user(content):
    return {"role": "user", "content": content}


def ask(server, *messages, **options):
    return server.openai().chat.completions.create(model="troth", messages=list(messages), **options)


def text_of(stream):
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


def test_a_completion_is_a_whole_turn_streamed_or_not(server, model, work):
    steps = [
        call("append_file", path="a", content="x\n"),
        streamed({"content": "Do"}, {"content": "ne."}, usage=USAGE),
    ]
    model.will(*steps, *steps)
    whole = ask(server, user("Go."), temperature=0.2, max_tokens=50)
    chunks = list(ask(server, user("Go."), stream=True, stream_options={"include_usage": True}))
    assert (whole.choices[0].message.content, text_of(chunks), (work / "a").read_text()) == (
        "Done.",
        "Done.",
        "x\nx\n",
    )
    assert (whole.choices[0].finish_reason, chunks[-2].choices[0].finish_reason) == ("stop", "stop")
    assert whole.usage == chunks[-1].usage
    assert (whole.usage.total_tokens, whole.usage.prompt_tokens_details.cached_tokens) == (107, 60)
    assert [each.id for each in server.openai().models.list()] == ["troth"]


def test_history_parts_and_system_messages_reach_the_model_but_not_memory(server, model, memory):
    model.will("Fine.")
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    ask(
        server,
        {"role": "system", "content": "Answer in French."},
        user([{"type": "text", "text": "I live in Porto."}, picture]),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "sunny", "tool_call_id": "1"},
        user("And"),
        user([{"type": "text", "text": "now?"}]),
    )
    _, first, second, newest = model.requests[0]["messages"]
    assert (first["content"], second["content"]) == ("I live in Porto.\n[image_url left out]", "sunny")
    assert ("Answer in French." in newest["content"], newest["content"].endswith("And\n\nnow?")) == (
        True,
        True,
    )
    assert "Porto" not in "".join(memory.export())


@pytest.mark.parametrize("stream", [False, True])
def test_a_stateless_client_keeps_its_session_and_a_branch_gets_a_new_one(server, model, work, stream):
    (work / "a").write_text("the file's words")
    model.will(call("read_file", path="a"), "Read.", "Two.", "Other.")
    first = ask(server, user("Read a."), stream=stream)
    reply = text_of(first) if stream else first.choices[0].message.content
    history = [user("Read a."), {"role": "assistant", "content": reply}]
    ask(server, *history, user("Go on."))
    ask(server, *history, user("Instead, this."))
    _, before, again, branch = (request["messages"] for request in model.requests)
    assert again[: len(before)] == before
    assert ("Go on." in repr(branch), len(branch)) == (False, 4)


def test_a_header_names_a_stored_session(server, model, troth):
    model.will("One.", "Two.")
    troth("run", "My first words.", "--session", "chat")
    ask(
        server,
        user("Ignored."),
        {"role": "assistant", "content": "Too."},
        user("Next."),
        extra_headers={"X-Troth-Session": "chat"},
    )
    assert [each["content"].split("\n")[-1] for each in model.requests[1]["messages"][1:]] == [
        "My first words.",
        "One.",
        "Next.",
    ]


def test_a_turn_that_needs_an_approval_says_so_with_the_id(server, model, work):
    model.will(call("shell", command="touch ran"), "Done.")
    text = text_of(ask(server, user("Go."), stream=True))
    (waiting,) = server.api.get("/api/approvals").json()["items"]
    assert (waiting["id"] in text, waiting["preview"], (work / "ran").exists()) == (True, "touch ran", False)
    answer = lambda: server.api.post(f"/api/approvals/{waiting['id']}", json={"answer": "once"})  # noqa: E731
    assert (answer().json()["text"], (work / "ran").exists(), answer().status_code) == ("Done.", True, 409)


def test_errors_have_openais_shapes_and_a_failed_turn_is_not_run_again(server, model):
    with pytest.raises(openai.AuthenticationError) as refused:
        server.openai("wrong").models.list()
    assert refused.value.code == "invalid_api_key"
    picture = user([{"type": "image_url", "image_url": {"url": "data:,"}}])
    for messages, more in (
        ([], {}),
        ([user(" ")], {}),
        ([picture], {}),
        ([user("a")], {"n": 2}),
        ([{"role": "system", "content": "a"}], {}),
    ):
        with pytest.raises(openai.BadRequestError):
            ask(server, *messages, **more)
    for stream in (False, True):
        with pytest.raises(openai.InternalServerError, match="script has ended"):
            ask(server, user("Go."), stream=stream)
    assert len(model.requests) == 2

    model.will(Response(b"".join(sse({"choices": [{"delta": {"content": "Half of it, and "}}]}))))
    with pytest.raises(openai.APIError, match="cut its reply short"):
        list(ask(server, user("Go."), stream=True))


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_cancels_its_turn(server, model, eventually, stream):
    def endless():
        while not model.closing.wait(0.02):
            yield from sse({"choices": [{"delta": {"content": "la "}}]})

    model.will(Response(endless()))
    if stream:
        with ask(server, user("Sing."), stream=True) as chunks:
            next(chunks)
    else:
        with pytest.raises(openai.APITimeoutError):
            client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=OWNER, timeout=2, max_retries=0)
            client.chat.completions.create(model="troth", messages=[user("Sing.")])
    eventually(lambda: server.api.get("/api/traces").json()["items"][0]["status"] == "cancelled")
    assert not model.requests or model.hung_up.wait(30)


def test_two_people_behind_one_key_keep_apart(server, model):
    model.will("Hello!", "Hello!", "Fine.")
    ana, bo = ({"role": "system", "content": f"The user is {name}."} for name in ("Ana", "Bo"))
    for system in (ana, bo):
        ask(server, system, user("Hi"))
    ask(server, ana, user("Hi"), {"role": "assistant", "content": "Hello!"}, user("And?"))
    assert "is Bo" not in repr(model.requests[-1])


def test_tools_can_be_turned_off_and_a_cut_off_reply_says_so(server, model, work):
    model.will(call("write_file", path="a", content=""), streamed({"content": "I could"}, finish="length"))
    reply = ask(server, user("Go."), tool_choice="none")
    assert (reply.choices[0].finish_reason, (work / "a").exists()) == ("length", False)
