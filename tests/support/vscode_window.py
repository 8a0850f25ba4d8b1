"""One window of VS Code, worked as a user would."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.model_server import read, say
from tests.support.vscode_server import PATIENCE_SECONDS, TIDY_KEY, eventually

expect.set_options(timeout=1000 * PATIENCE_SECONDS)

DIRTY = re.compile(r"\bdirty\b")
_VISIBLE_TEXT = """lines => lines
    .sort((a, b) => parseInt(a.style.top) - parseInt(b.style.top))
    .map(line => line.textContent.replaceAll('\\u00a0', ' ').trimEnd()).join('\\n')"""


class Window:
    def __init__(self, browser, server, root, **page_options):
        """`root` is a folder or a .code-workspace file."""
        self.server, self.root = server, root
        self.page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | page_options)
        self.page.set_default_timeout(1000 * PATIENCE_SECONDS)
        self.keyboard = self.page.keyboard
        self.panel = self.page.frame_locator("iframe.webview.ready").frame_locator("#active-frame")
        self.composer = self.panel.get_by_label("Message", exact=True)
        self.transcript = self.panel.get_by_role("log")
        self.approval = self.panel.locator(".approval")
        self.waiting = self.panel.get_by_label("Waiting messages")
        self.chips = self.panel.locator(".composer .chip")
        self.diff = self.page.locator(".monaco-diff-editor")
        self.status_bar = self.page.locator(".statusbar-item", has_text="agent-ls:")
        self.page.goto(f"{server.url}/?{urlencode({'folder' if root.is_dir() else 'workspace': root})}")
        try:
            expect(self.status_bar).to_be_visible()
        except AssertionError:
            # Now and then code-server opens a workspace file without its folders, and starts no extension.
            expect(self.page.get_by_text("You have not yet added a folder")).to_be_visible(timeout=1000)
            self.page.reload()
            expect(self.status_bar).to_be_visible()

    def close(self):
        self.page.context.close()

    def open_chat(self):
        self.status_bar.click()
        expect(self.composer).to_be_focused()

    def start_afresh(self):
        """Closes every editor and terminal, and starts a new conversation."""
        self.open_chat()
        self.composer.fill("")
        self.send("/mode")
        expect(self.transcript.locator(".prompt").last).to_have_text("/mode")
        self.keyboard.press(TIDY_KEY)
        expect(self.transcript).to_have_text(re.compile("^Started a new conversation[^/]*(/resume .* goes back.)?$"))
        self.wait_for_the_turn()

    def command(self, title):
        self.keyboard.press("F1")
        self.pick(title, typed=f">{title}")

    def pick(self, label, typed=None):
        picker = self.page.locator(".quick-input-widget")
        picker.locator(".quick-input-box input").fill(typed or label)
        picker.locator(".monaco-list-row", has_text=label).first.click()

    def open(self, name, text=None):
        """Writes the file first, if it is given a text. Leaves the cursor at its start."""
        path = self.root / name
        if text is not None:
            path.write_text(text)
        self.status_bar.focus()
        self.keyboard.press("Control+P")
        self.pick(path.name, typed=str(path))
        expect_keyboard_in(self.editor(path.name))
        return path

    def change_settings(self, settings):
        self.command("Preferences: Open Remote Settings (JSON)")
        expect_keyboard_in(self.editor("settings.json"))
        self.keyboard.press("Control+A")
        self.keyboard.insert_text(self.server.settings_text(settings))
        expect(self.tab("settings.json")).to_have_class(DIRTY)
        self.keyboard.press("Control+S")
        expect(self.tab("settings.json")).not_to_have_class(DIRTY)

    def editor(self, name):
        return self.page.locator(f'.editor-instance > .monaco-editor[data-uri$="/{name}"]')

    def tab(self, name):
        return self.page.locator(".tabs-container .tab", has_text=name)

    def focus_editor(self, name):
        self.editor(name).locator(".view-lines").click(position={"x": 2, "y": 2})
        expect_keyboard_in(self.editor(name))

    def focus_by_tab(self, name):
        """Leaves the cursor where it was."""
        self.tab(name).click()
        expect_keyboard_in(self.editor(name))

    def expect_text(self, name, text):
        eventually(lambda: self.editor(name).locator(".view-line").evaluate_all(_VISIBLE_TEXT), text)

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def send(self, text, key="Enter"):
        self.composer.fill(text)
        self.composer.press(key)

    def expect_reply(self, text):
        """Also waits for the end of the turn."""
        expect(self.transcript.locator(".reply").last).to_contain_text(text)
        self.wait_for_the_turn()

    def wait_for_the_turn(self):
        expect(self.panel.locator(".activity")).to_be_empty()


def expect_keyboard_in(part):
    """VS Code moves the focus a moment after a click, and a key pressed before then is lost."""
    expect(part.locator(":focus")).to_be_attached()


def propose(window, model, name, change):
    model.script(read(name), change, say("Finished."))
    window.send("Change it.")
    expect(window.button("Deny")).to_be_enabled()
