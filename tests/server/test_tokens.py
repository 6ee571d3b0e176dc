"""Making and revoking tokens, signing in, and starting the server."""

import shutil
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from websockets.exceptions import InvalidStatus

from tam.exchange import restore
from tam.exchange.backup import back_up
from tam.exchange.restore import restore_backup
from tam.server import limits
from tam.service.access import digest_of, find_holder, replace_tokens
from tam.store.sqlite_files import copy_database
from tests.cli.harness import data, refusal, shown, tam
from tests.server.serving import served, served_by_process
from tests.support.board import Board
from tests.support.postgres import require_program


@pytest.fixture
def web(sqlite_board, monkeypatch):
    for name, value in sqlite_board.env.items():
        monkeypatch.setenv(name, value)
    return sqlite_board


def test_a_token_is_shown_once_and_only_its_hash_is_kept(board):
    made = board.human("token.add", name="ada", as_role="worker", only="web")
    assert board.human("token.list")["tokens"] == [{key: made[key] for key in made if key != "token"}]
    assert (made["role"], made["only"], made["created_by"]) == ("worker", "web", "human:pat")
    assert made["token"][4:] not in repr([board.sql("SELECT * FROM access_token"), board.dump()])
    assert board.human.refused("token.add", name="ada", as_role="leader").code == "conflict"
    board.human("token.revoke", name="ada")
    assert board.human("token.list") == {"tokens": []}
    assert board.human.refused("token.revoke", name="ada").code == "not_found"


def test_tokens_are_a_leaders_business(web):
    for line in ("token", "token add ada --as human", "token revoke ada"):
        assert refusal(line)["code"] == refusal(f"{line} --agent ada", terminal=True)["code"] == "forbidden"
    for wrong, code in (("--only nowhere", "not_found"), ("--only ''", "invalid")):
        assert refusal(f"token add ada --as worker --role leader {wrong}")["code"] == code
    assert refusal("token add human --as human --role leader")["code"] == "invalid"
    assert tam("token add ada --role leader").code == tam("token add ada --as root --role leader").code == 2
    assert "No tokens" in shown("token --role leader")
    token = shown("token add ada --as viewer --role leader").splitlines()[-1]
    listed = shown("token --role leader")
    assert token.startswith("tam_") and "ada" in listed and token not in listed
    assert "ada" not in data("export")["content"]


def test_a_restore_keeps_the_boards_tokens_and_not_the_backups(site, tmp_path):
    board, revoked = site.board, site.holder("ada", "leader")
    copy_database(Path(board.database), tmp_path / "b")
    board.human("token.revoke", name="ada")
    board.human("project.add", name="later")
    kept, of_later = [site.holder("ada", "viewer"), site.holder("bob", only="web")], site.holder("eve", only="later")
    restore_backup(board.human.session, tmp_path / "b")
    board.human("project.add", name="another")  # it takes the id of `later`
    assert [client.get("/").status for client in (*kept, revoked, of_later)] == [200, 200, 401, 401]
    listed = [(each["name"], each["role"], each["only"]) for each in board.human("token.list")["tokens"]]
    assert listed == [("ada", "viewer", None), ("bob", "worker", "web")]
    assert not list(Path(board.database).parent.glob("restoring-*"))


def test_a_restore_keeps_no_token_that_it_cannot_vouch_for(sqlite_board, tmp_path):
    board = sqlite_board
    board.human("token.add", name="ada", as_role="leader", only="web")
    copy_database(Path(board.database), tmp_path / "b")
    board.sql("UPDATE project SET created = '2030-01-01 00:00:00'")  # another project with the same id
    restore_backup(board.human.session, tmp_path / "b")
    assert board.human("token.list") == {"tokens": []}
    board.store.close()
    Path(board.database).write_bytes(b"ruined" * 1000)
    restore_backup(board.human.session, tmp_path / "b")
    assert board.human("token.list") == {"tokens": []}


def test_a_token_that_is_revoked_during_a_restore_stays_revoked(sqlite_board, tmp_path, monkeypatch):
    board, revoking = sqlite_board, []
    back_up(board.human.session, tmp_path / "b")
    for name in ("ada", "bob"):
        board.human("token.add", name=name, as_role="leader")

    def revoke():
        with board:
            board.human("token.revoke", name="ada")

    def once_the_tokens_are_read(tx, tokens):
        revoking.append(pool.submit(revoke))
        wait(revoking, 0.2)
        replace_tokens(tx, tokens)

    monkeypatch.setattr(restore, "replace_tokens", once_the_tokens_are_read)
    with ThreadPoolExecutor() as pool:
        restore_backup(board.human.session, tmp_path / "b")
    assert [each.exception() for each in revoking] == [None]
    assert [each["name"] for each in board.human("token.list")["tokens"]] == ["bob"]


def test_a_backup_that_is_put_in_place_by_hand_has_no_tokens(sqlite_board):
    sqlite_board.human("token.add", name="ada", as_role="leader")
    with Board(back_up(sqlite_board.human.session)["path"]) as backup:
        assert [len(board.human("token.list")["tokens"]) for board in (sqlite_board, backup)] == [1, 0]


def test_a_token_outlives_a_vacuum_but_does_not_come_back_from_pg_dump(postgres_board, cluster):
    digest = digest_of(postgres_board.human("token.add", name="ada", as_role="leader")["token"])
    with cluster.admin(postgres_board.database.rpartition("/")[2]) as admin:
        admin.execute("VACUUM (FULL, FREEZE) access_token")
    assert find_holder(postgres_board.human.session, digest).name == "ada"
    dump = subprocess.check_output([require_program("pg_dump"), "--schema=tam", postgres_board.database])
    subprocess.run([require_program("psql"), "-Xq", url := cluster.new_database()], input=dump, check=True)
    with Board(url) as restored:
        assert find_holder(restored.human.session, digest) is None
        assert restored.human("token.list") == {"tokens": []}
        again = restored.human("token.add", name="ada", as_role="viewer")["token"]
        assert find_holder(restored.human.session, digest_of(again)).role == "viewer"


def cookie_of(answer):
    assert (answer.status, urlsplit(answer.headers["Location"]).path) == (303, "/")
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    return cookie


def test_a_link_or_the_form_signs_a_browser_in(site):
    browser, token = site.client(), site.token("sam", "human")
    assert b"<form" in browser.get("/").body
    for signed_in in (browser.get(f"/?token={token}"), browser.request("POST", "/", f"token={token}")):
        assert browser.get("/", Cookie=cookie_of(signed_in)).status == 200
    for wrong in (browser.get("/?token=tam_x"), browser.request("POST", "/", "token=" + "x" * 5000)):
        assert wrong.status == 401 and "Set-Cookie" not in wrong.headers
    assert browser.get(f"/api/v1/projects/1/events?token={token}").status == 401


def half_of(answer):
    return answer.headers["Location"].removeprefix("/?half=")


def test_an_old_address_from_the_history_does_not_sign_a_browser_out(site):
    browser = site.client()
    old, new = (browser.get(f"/?token={site.token(name, 'human')}") for name in ("sam", "kim"))
    pages = [browser.get(each.headers["Location"], Cookie=cookie_of(new)).body for each in (old, new)]
    assert [b"page.js" in page for page in pages] == [False, True]


def test_a_plain_client_that_keeps_cookies_follows_the_link_to_the_page(site):
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    for url in (site.link, site.url):
        with browser.open(url) as page:
            assert b"textual-terminal" in page.read()


def test_the_cookie_which_every_port_is_sent_opens_nothing_of_the_board_alone(sqlite_board):
    with served(sqlite_board, [sys.executable, "-c", ""]) as site:
        browser, token = site.client(), site.token("sam", "human")
        owner, sam = browser.get(f"/?{urlsplit(site.link).query}"), browser.get(f"/?token={token}")
        for own, other in ((owner, sam), (sam, owner)):
            cookie, half = cookie_of(own), half_of(own)
            answers = [browser.get(path, Cookie=cookie) for path in ("/api/v1/projects/1/events", "/mcp")]
            for part in (value := cookie.partition("=")[2], *value.split("."), half):
                answers += [site.client(part).get("/mcp"), browser.get(f"/?token={part}", Cookie=cookie)]
            assert {answer.status for answer in answers} == {401}
            for path, sent in (("ws", cookie), (f"ws/{half_of(other)}", cookie), (f"ws/{half}", "")):
                with pytest.raises(InvalidStatus, match="401"):
                    browser.tab(path, Cookie=sent)
            with browser.tab(f"ws/{half}", Cookie=cookie) as tab:
                assert tab.response.status_code == 101
        sqlite_board.human("token.revoke", name="sam")
        assert browser.get("/", Cookie=cookie_of(sam)).status == 401
        with pytest.raises(InvalidStatus, match="401"):
            browser.tab(f"ws/{half_of(sam)}", Cookie=cookie_of(sam))


def test_the_printed_link_expires_but_its_cookie_does_not(site, monkeypatch):
    browser, query = site.client(), urlsplit(site.link).query
    cookie = cookie_of(browser.get(f"/?{query}"))
    assert query.partition("=")[2] not in cookie
    later = time.time() + limits.LINK_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert (browser.get(f"/?{query}").status, browser.get("/", Cookie=cookie).status) == (401, 200)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--host 0.0.0.0", "TLS"),
        ("--host 192.0.2.1 --url https://board.example.com", "TLS"),
        ("--behind-proxy", "--url https://"),
        ("--url http://board.example.com", "https://"),
        ("--url https://board.example.com/tam", "a scheme, a host"),
        ("--tls-key key.pem", "--tls-cert"),
        ("--tls-cert missing.pem --port 0", "certificate"),
        ("--agent ada", "only a leader"),
    ],
)
def test_an_unsafe_or_wrong_start_is_refused(web, options, advice):
    assert advice in refusal(f"serve {options}")["message"]


def test_a_port_in_use_is_named(site, web):
    assert f"port {site.port}" in refusal(f"serve --port {site.port}")["message"]


def test_without_the_extra_it_says_what_to_install(web, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "tam-board[serve]" in refusal("serve")["message"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls(sqlite_board):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    subject = ["-subj", "/CN=tam", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *subject], check=True, capture_output=True)
    with served(sqlite_board, certificate="cert.pem", key="key.pem") as site:
        browser = site.client()
        browser.connection = HTTPSConnection(
            "127.0.0.1", site.port, context=ssl.create_default_context(cafile="cert.pem")
        )
        answer = browser.get(f"/?{urlsplit(site.link).query}", Origin=f"https://127.0.0.1:{site.port}")
        assert site.link.startswith("https://") and "Secure" in answer.headers["Set-Cookie"]


def test_no_token_reaches_a_log(sqlite_board, home):
    with served_by_process(sqlite_board) as site:
        ada = site.holder("ada")
        for path in (f"/?token={ada.token}", f"/nothing/{ada.token}", f"/api/v1/projects/1/events?cursor={ada.token}"):
            ada.get(path)
        ada.request("POST", "/mcp", f"not JSON {ada.token}", {"Content-Type": "application/json"})
        ada.start("tam_task_next", wait=50)
        site.client(ada.token)("tam_status")
    assert site.end == (130, "", "")
    files = [
        file for folder in (home, Path(sqlite_board.database).parent) for file in folder.rglob("*") if file.is_file()
    ]
    assert files and not any(ada.token.encode() in file.read_bytes() for file in files)
