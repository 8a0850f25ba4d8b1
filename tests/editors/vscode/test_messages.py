"""Messages during a turn, images, usage and commands, in real VS Code. These tests share one window."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.git import commit_all, git
from tests.support.images import PNG, PNG_TEXT
from tests.support.model_server import DONE, Reply, call, calls, delta, read, say, stall, usage
from tests.support.vscode_server import eventually
from tests.support.vscode_window import Window

pytest_plugins = ["tests.support.vscode_fixtures"]

COPY_AN_IMAGE = """async data => {
    const bytes = Uint8Array.from(atob(data), character => character.charCodeAt(0));
    await navigator.clipboard.write([new ClipboardItem({"image/png": new Blob([bytes], {type: "image/png"})})]);
}"""


@pytest.fixture(scope="module")
def shared_window(chromium, code_server, shared_model, tmp_path_factory):
    blind = {"id": "blind", "context_length": 32768, "capabilities": {"vision": False}}
    shared_model.pages["/v1/models"]["data"].append(blind)
    code_server.configure(
        {"agentLs.baseUrl": shared_model.url, "agentLs.model": "scripted", "agentLs.allowShell": True}
    )
    root = tmp_path_factory.mktemp("project").resolve()
    (root / "a.txt").write_text("the content of a\n")
    (root / "shot.png").write_bytes(PNG)
    window = Window(chromium, code_server, root, permissions=["clipboard-read", "clipboard-write"])
    yield window
    window.close()


@pytest.fixture
def model(cleared_model):
    yield cleared_model
    cleared_model.fallback = None


def begin(window, model, *replies):
    model.script(*replies)
    window.send("Begin.")
    expect(window.transcript).to_contain_text("Working on it")


def paste_an_image(window):
    window.page.evaluate(COPY_AN_IMAGE, PNG_TEXT)
    window.composer.press("Control+V")


def drop(window, path):
    """As from the desktop."""
    box, browser = window.panel.locator("main").bounding_box(), window.page.context.new_cdp_session(window.page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 50, "y": box["y"] + 50, "data": data})


def images_sent(model):
    """The clipboard encodes an image anew, so its bytes are not known."""
    return str(model.messages).count("data:image/png;base64,")


def expect_waiting(window, *texts):
    expect(window.waiting.get_by_role("listitem")).to_contain_text(list(texts))


def test_enter_steers_and_alt_enter_queues(window, model, tmp_path):
    go_on = threading.Event()
    first = Reply([delta(content="Working on it"), go_on, *read("a.txt").frames])
    begin(window, model, first, say("Steered."), say("Queued."))
    expect(window.composer).to_have_attribute("placeholder", re.compile(r"Enter steers, Alt\+Enter queues"))
    window.send("Then the changelog.", "Alt+Enter")
    window.send("Keep the <b>old</b> API.")
    expect_waiting(window, "After this turnThen the changelog.", "At the next stepKeep the <b>old</b> API.")
    window.page.screenshot(path=tmp_path / "waiting.png")
    go_on.set()
    window.expect_reply("Queued.")
    order = ["Begin.", "Working on it", "read_file", "Keep the <b>old</b> API.", "Steered.", "changelog", "Queued."]
    expect(window.transcript.locator(".item")).to_contain_text(order)
    expect(window.waiting).to_have_count(0)
    expect(window.composer).to_have_value("")


def test_a_waiting_message_is_taken_back_whole(window, model):
    begin(window, model, stall("Working on it"), say("Seen."))
    window.page.evaluate("navigator.clipboard.writeText('pasted @a.txt')")
    window.composer.press("Control+V")
    expect(window.composer).to_have_value("pasted @a.txt")
    paste_an_image(window)
    window.composer.press("Enter")
    window.send("second")
    window.send("third", "Alt+Enter")
    expect_waiting(window, "pasted", "second", "third")
    expect(window.chips).to_have_count(0)
    window.composer.press("ArrowUp")
    expect(window.composer).to_have_value("third")
    window.button("Take back: second").click()
    expect(window.composer).to_have_value("second\n\nthird")
    window.keyboard.press("Escape")
    expect(window.transcript).to_contain_text("Stopped.")
    expect(window.composer).to_have_value("pasted @a.txt\n\nsecond\n\nthird")
    expect(window.chips).to_have_text(["image.png"])
    assert len(model.requests) == 1
    window.composer.press("Enter")
    window.expect_reply("Seen.")
    assert images_sent(model) == 1
    assert "the content of a" not in str(model.messages)


def test_a_new_conversation_gives_messages_back_and_a_picked_model_waits(window, model):
    begin(window, model, stall("Working on it"))
    window.send("For the old one.")
    window.button("scripted").click()
    window.pick("larger")
    expect_waiting(window, "For the old one.", "/model larger")
    window.command("agent-ls: New Conversation")
    expect(window.button("larger")).to_be_visible()
    expect(window.composer).to_have_value("For the old one.")
    assert len(model.requests) == 1
    window.send("/model scripted")
    expect(window.button("scripted")).to_be_visible()


def test_a_message_waits_for_an_approval_and_says_so(window, model):
    model.script(call("write_file", path="asked.txt", content="x\n"), say("Finished."))
    window.send("Write it.")
    expect(window.approval).to_be_visible()
    window.send("And be brief.")
    expect(window.waiting).to_contain_text("The turn goes on when you have answered above.")
    window.button("Allow once").click()
    window.expect_reply("Finished.")
    assert "And be brief." in model.dialogue[-1][1]
    window.button("Keep all").click()


def test_waiting_messages_outlive_the_server_and_the_window(window, model):
    begin(window, model, stall("Working on it"), stall("At it again"))
    window.send("Do not lose me.")
    expect_waiting(window, "Do not lose me.")
    window.composer.fill("typed since")
    window.server.kill_agent()
    expect(window.composer).to_have_value("Do not lose me.\n\ntyped since")
    expect(window.waiting).to_have_count(0)
    window.button("Restart").click()
    window.composer.press("Enter")
    expect(window.transcript).to_contain_text("At it again")
    paste_an_image(window)
    window.send("Nor me.", "Alt+Enter")
    expect_waiting(window, "Nor me.")
    with window.page.expect_event("load"):
        window.command("Developer: Reload Window")
    window.open_chat()
    expect(window.composer).to_have_value("Nor me.")
    expect(window.chips.locator("img")).to_have_js_property("naturalWidth", 8)
    window.button("Remove image.png").click()


def test_images_are_pasted_dropped_and_picked(window, model, tmp_path):
    toasts = window.page.locator(".notifications-toasts")
    for name, data in {"huge.png": bytes(20 * 2**20 + 1), "notes.pdf": b"x", "dropped.png": PNG}.items():
        (tmp_path / name).write_bytes(data)
        drop(window, tmp_path / name)
    expect(toasts).to_contain_text("huge.png is larger than 20 MB")
    expect(toasts).to_contain_text("notes.pdf is no PNG")
    expect(window.chips).to_have_text(["dropped.png"])
    paste_an_image(window)
    paste_an_image(window)
    window.button("Attach a file or an image").click()
    expect(window.page.locator(".quick-input-widget")).to_contain_text("shot.png")
    window.page.locator(".quick-input-widget .monaco-list-row", has_text="shot.png").click()
    expect(window.chips).to_have_text(["dropped.png", "image.png", "image-2.png", "shot.png"])
    expect(window.chips.locator("img").last).to_have_js_property("naturalWidth", 8)
    window.page.screenshot(path=tmp_path / "chips.png")
    window.button("Remove image.png").click()
    model.script(say("Three."))
    window.send("How many?")
    window.expect_reply("Three.")
    assert images_sent(model) == 3
    eventually(lambda: list(window.server.folder.glob("User/globalStorage/*/unsent-images/*")), [])


def test_a_tab_is_dropped_with_shift(window, model):
    window.open("a.txt")
    box, mouse = window.panel.locator("main").bounding_box(), window.page.mouse
    window.tab("a.txt").hover()
    mouse.down()
    mouse.move(box["x"] + box["width"] + 200, box["y"] + 200, steps=3)
    window.keyboard.down("Shift")
    mouse.move(box["x"] + 50, box["y"] + 200, steps=10)
    mouse.up()
    window.keyboard.up("Shift")
    expect(window.chips).to_have_text(["a.txt"])
    window.button("Remove a.txt").click()


def test_a_message_that_the_model_cannot_see_comes_back(window, model):
    window.send("/model blind")
    expect(window.button("blind")).to_be_visible()
    window.status_bar.focus()
    window.keyboard.press("Control+P")
    window.pick("shot.png")
    expect(window.tab("shot.png")).to_be_visible()
    window.command("agent-ls: Add File to Chat")
    window.tab("shot.png").click(button="middle")
    expect(window.page.locator("iframe.webview")).to_have_count(1)  # The image's editor was one too.
    expect(window.chips.locator("img")).to_be_visible()
    window.send("What is this?")
    expect(window.transcript).to_contain_text("blind cannot see images")
    expect(window.composer).to_have_value("What is this?")
    window.button("blind").click()
    window.pick("scripted")
    expect(window.button("scripted")).to_be_visible()
    model.script(say("A square."))
    window.composer.press("Enter")
    window.expect_reply("A square.")
    assert PNG_TEXT in str(model.messages)


def test_a_turn_and_the_conversation_say_what_they_have_used(window, model):
    charged = usage(14_210, 412, cached=12_800)
    charged["usage"]["cost"] = 0.0143
    for text in ("One.", "Two."):
        model.script(Reply([delta(content=text), delta("stop"), charged, DONE]))
        window.send("Count.")
        window.expect_reply(text)
    expect(window.transcript.locator(".usage")).to_have_text(["14,210 in (12,800 cached), 412 out · $0.0143"] * 2)
    expect(window.panel.locator(".status-line .usage")).to_have_text("28K in, 824 out · $0.0286")


def test_new_commands_and_skills_are_completed_and_run(window, model):
    files = {"commands/dev/lint.md": "Lint $1.", "skills/release/SKILL.md": "---\ndescription: Publish\n---\nTag it."}
    for name, text in files.items():
        (window.root / ".agents" / name).parent.mkdir(parents=True)
        (window.root / ".agents" / name).write_text(text)
    for typed, whole, sent in (("/dev:", "/dev:lint", "Lint a.txt."), ("/relea", "/release", "Tag it.")):
        window.composer.fill(typed)
        expect(window.panel.get_by_role("option")).to_contain_text([whole])
        model.script(say(f"Ran {whole}"))
        window.keyboard.press("Tab")
        window.keyboard.type("a.txt\n")
        window.expect_reply(f"Ran {whole}")
        assert sent in model.dialogue[-1][1]
    expect(window.composer).to_have_value("")


def test_resume_alone_offers_the_conversations(window, model, tmp_path):
    model.script(say("About owls."))
    window.send("Owls?")
    window.expect_reply("About owls.")
    window.start_afresh()
    window.send("/resume")
    expect(window.panel.locator(".ask header")).to_be_in_viewport(ratio=1)
    window.send("/dev:none", "Alt+Enter")
    expect_waiting(window, "/dev:none")
    window.page.screenshot(path=tmp_path / "resume.png")
    window.button("Take back: /dev:none").click()
    expect(window.composer).to_have_value("/dev:none")
    window.panel.locator(".ask").get_by_role("button", name="Owls?").click()
    window.expect_reply("About owls.")


def test_a_commit_shows_its_whole_message(window, model, tmp_path):
    commit_all(window.root)
    for key, value in (("user.name", "Test"), ("user.email", "test@example.com")):
        git(window.root, "config", key, value)
    (window.root / "new.txt").write_text("new\n")
    message = "Add a new file\n\nThe old one was full.\nThis one has room."
    model.script(say(message))
    window.send("/commit")
    expect(window.button("Allow once")).to_be_enabled()
    window.page.screenshot(path=tmp_path / "commit.png")
    assert message in window.approval.locator("pre").first.inner_text()
    window.button("Allow once").click()
    expect(window.transcript.locator(".tool.done")).to_be_visible()
    assert git(window.root, "log", "-1", "--format=%B").strip() == message


def test_a_job_is_listed_shown_and_stopped(window, model):
    model.script(
        call("run_command", command=r"printf '\033[32mready\033[0m\n'; sleep 600", background=True), say("Up.")
    )
    window.send("Serve it.")
    window.button("Allow once").click()
    window.expect_reply("Up.")
    answer = window.transcript.locator(".notice").last
    window.send("/jobs")
    expect(answer).to_contain_text("sleep 600")
    window.composer.fill("/jobs 1")
    expect(window.panel.get_by_role("option")).to_contain_text(["sleep 600"])
    window.composer.press("Enter")
    expect(answer).to_have_text(re.compile("^readyJob 1 has been running"))
    window.send("/jobs stop 1")
    expect(answer).not_to_contain_text("running")


def test_each_subagent_shows_its_own_calls(window, model, tmp_path):
    go_on = threading.Event()

    def answer(request):
        name, last = request["messages"][1]["content"].split()[0], request["messages"][-1]
        return read(name) if last["role"] == "user" else Reply([go_on, *say(f"Done with {name}").frames])

    (window.root / "b.txt").write_text("b\n")
    model.script(calls(("task", {"prompt": "a.txt is what?"}), ("task", {"prompt": "b.txt is what?"})))
    model.fallback = answer
    window.send("Look into both.")
    expect(window.transcript.locator(".running pre")).to_have_text(["read_file a.txt", "read_file b.txt"])
    expect(window.panel.locator(".activity")).to_have_text("Running 2 tools")
    expect(window.button("Stop all running tools")).to_have_count(2)
    window.page.screenshot(path=tmp_path / "tasks.png")
    go_on.set()
    window.expect_reply("Done with Look")
    expect(window.transcript.locator(".tool.done")).to_contain_text(["Answered after 1 call."] * 2)
