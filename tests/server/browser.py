"""A trial in headless Chromium, with screenshots. Run: python -m tests.server.browser FOLDER

It needs `pip install playwright`, and `chromium` on the PATH.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright
from websockets.exceptions import InvalidStatus

from tests.server.serving import served_by_process
from tests.support.board import Board, wait_until

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
DESK = {"viewport": {"width": 1440, "height": 860}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}


class Page:
    """A tab. The terminal is a canvas, so its text is read from what the server sent."""

    def __init__(self, browser, device, folder):
        self.page, self.folder = browser.new_context(**device).new_page(), folder
        self.drawn, self.asked, self.errors = "", [], []
        self.page.on("request", lambda request: self.asked.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("console", lambda line: "Content Security" in line.text and self.errors.append(line.text))
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._note))

    def _note(self, frame):
        self.drawn += re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", frame.decode())

    def sees(self, text):
        wait_until(lambda: self.page.wait_for_timeout(50) or text in self.drawn, 60)

    def press(self, key):
        self.drawn = ""
        self.page.keyboard.press(key)
        self.page.wait_for_timeout(500)

    def shoot(self, name):
        self.page.wait_for_timeout(1000)
        self.page.screenshot(path=self.folder / f"{name}.png")


def git(*words):
    subprocess.run(["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.invalid", *words], check=True)


def hand_in_a_branch(board):
    git("init", "-q", "-b", "main")
    Path("client.py").write_text("def fetch(url):\n    return get(url)\n")
    git("add", "client.py")
    git("commit", "-qm", "Start")
    git("switch", "-qc", "retries")
    Path("client.py").write_text(
        "def fetch(url):\n    for attempt in range(3):\n        if reply := get(url):\n            return reply\n"
    )
    git("commit", "-qam", "Retry")
    git("switch", "-q", "main")
    board.agent("ada")("task.claim", id=board.add("Retry failed requests", review=True))
    board.agent("ada")("task.submit", id=1, summary="Three tries, then it gives up.", branch="retries")


def without_presence(board):
    """The board, less the record of who is watching, which an open dashboard keeps renewing."""
    return {table: rows for table, rows in board.dump().items() if table != "presence"}


def cookies_sent_to_another_port(page):
    """Visit a second server on this host, and give the Cookie headers that it gets."""
    received = set()

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            received.add(self.headers["Cookie"])
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever).start()
        tab = page.context.new_page()
        for path in ("", "ws", "mcp"):
            tab.goto(f"http://127.0.0.1:{server.server_port}/{path}")
            assert tab.evaluate("localStorage.length") == 0
        tab.close()
        server.shutdown()
    return received


def only_this_browser_is_signed_in(site, tab):
    (cookie,) = cookies_sent_to_another_port(tab.page)
    for path in ("/api/v1/projects/1/events", "/mcp"):
        assert site.client().get(path, Cookie=cookie).status == 401, path
    try:
        with site.client().tab(Cookie=cookie):
            raise AssertionError("the cookie alone opened a dashboard")
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 401
    for again in (tab.page.reload, lambda: tab.page.goto(site.url)):
        tab.drawn = ""
        again()
        tab.sees("Fix login")
        assert tab.page.url == f"{site.url}/"


def trial(board, browser, folder):
    hand_in_a_branch(board)
    for title in ("Fix login on Safari", "Index the catalogue", "Write the release notes"):
        board.add(title)
    with served_by_process(board) as site:
        owner, viewer, phone = (Page(browser, device, folder) for device in (DESK, DESK, PHONE))
        owner.page.goto(site.link)
        owner.sees("Fix login")
        only_this_browser_is_signed_in(site, owner)
        site.holder("grace")("tam_task_claim", id=2)
        owner.sees("grace")
        owner.shoot("board")

        viewer.page.goto(site.url)
        viewer.shoot("sign-in")
        viewer.page.fill("#token", site.token("sam", "viewer"))
        viewer.press("Enter")
        viewer.sees("grace")
        only_this_browser_is_signed_in(site, viewer)
        before = without_presence(board)
        for key in ("!", "a", "Escape", "v"):
            viewer.press(key)
        viewer.sees("range")
        for key in ("a", "r", "Enter"):
            viewer.press(key)
        viewer.shoot("viewer")
        assert without_presence(board) == before and board.sql("SELECT person FROM presence") == [("pat",)]

        phone.page.goto(f"{site.url}/?token={site.token('kim', 'human')}")
        phone.sees("To do")
        phone.shoot("phone")
        phone.page.tap("#terminal", position={"x": 340, "y": 8})
        phone.sees("awaits review")
        owner.press("!")
        for page, name in ((phone, "phone-review"), (owner, "review")):
            page.press("a")
            page.sees("range")
            page.shoot(name)
        owner.press("a")
        wait_until(lambda: owner.page.wait_for_timeout(50) or board.task(1)["state"] == "completed")
        assert board.history(1)[-1]["actor"] == "human:pat"

        board.human("token.revoke", name="sam")
        viewer.page.wait_for_selector("body.-closed", timeout=5000)
        viewer.shoot("revoked")
        phone.page.evaluate("localStorage.clear()")
        phone.page.goto(site.url, wait_until="commit")
        phone.page.wait_for_selector("#token")
        for page in (owner, viewer, phone):
            assert page.errors == [] and all(url.startswith(site.url) for url in page.asked), (page.errors, page.asked)
    assert site.end.err == "", site.end.err


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ.update(HOME=home, LOGNAME="pat")
        os.chdir(tempfile.mkdtemp(dir=home))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with Board(f"{home}/board.db3") as board:
            trial(board, browser, folder)
    print(f"Passed. The screenshots are in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
