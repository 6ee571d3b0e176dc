"""Every path and tool, tried with no token, a wrong one, a revoked one, each role, and another project's."""

import json
import random
import shutil
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus

from tam.tools.definitions import find_tool, tool_list
from tests.server.serving import rpc, served
from tests.support import git
from tests.support.board import Board

SECRET = "Zanzibar"
PATHS = ["/", "/static/js/textual.js", "/static/page.js", "/api/v1/projects/1/events", "/api/v1/projects/1/workflow"]
TOOLS = tool_list("leader")
ONLY_LEADERS = {f"tam_task_{verb}" for verb in ("delegate", "accept", "reject", "cancel", "answer")}
_VALUES = {"string": "x", "integer": 2, "array": [2]}


@pytest.fixture
def site(site):
    """Task 1 of `web` awaits review. `shop` has task 3."""
    board = site.board
    board.agent("bob")("task.claim", id=board.add(SECRET, description=SECRET, tags=[SECRET], review=True))
    board.agent("bob")("task.submit", id=1, summary=SECRET)
    board.add(SECRET, depends_on=[1])
    board.human("project.add", name="shop")
    board.actor(project="shop")("task.add", title="Theirs")
    return site


def least_arguments(tool, task_id=1):
    """What a tool requires, aimed at this task."""
    schema = tool["inputSchema"]
    arguments = {name: _VALUES[schema["properties"][name]["type"]] for name in schema.get("required", ())}
    if tool["name"] == "tam_plan":
        return {"tasks": [{"key": "a", "title": "A"}]}
    edits = {"tam_task_update": {"title": "x"}, "tam_task_next": {"claim": True}}.get(tool["name"], {})
    return arguments | edits | ({"id": task_id} if "id" in arguments else {})


def test_nothing_answers_without_a_live_token(site):
    revoked = site.token("gone", "leader")
    site.board.human("token.revoke", name="gone")
    stored_hash = (site.token("ada", "leader"), site.board.sql("SELECT digest FROM access_token")[0][0])[1]
    before = site.board.dump()
    for token in (None, "tam_wrong", revoked, stored_hash):
        client, cookie = site.client(token), {"Cookie": f"tam_{site.port}={token}"}
        answers = [client.get(path) for path in (*PATHS, "/mcp", "/nothing", "/api/v1/projects/9/events")]
        answers += [site.client().get(path, **cookie) for path in PATHS]
        answers += [client.mcp("tools/call", name=tool["name"], arguments=least_arguments(tool)) for tool in TOOLS]
        answers += [client.mcp(method) for method in ("initialize", "tools/list", "ping")]
        assert {answer.status for answer in answers} == {401}
        assert all("Bearer" in answer.headers["WWW-Authenticate"] for answer in answers)
        with pytest.raises(InvalidStatus, match="401"):
            client.tab()
    assert site.board.dump() == before


@pytest.mark.parametrize("role", ["viewer", "worker", "leader", "human"])
def test_each_role_reads_every_path_and_writes_only_what_it_may(site, role):
    client = site.holder("sam", role)
    assert [client.get(path).status for path in PATHS] == [200] * len(PATHS)
    listed = {tool["name"] for tool in client.mcp("tools/list").json["result"]["tools"]}
    for tool in TOOLS:
        name, reads, before = tool["name"], tool["annotations"]["readOnlyHint"], site.board.dump()
        failed, data = client.outcome(name, **least_arguments(tool))
        code = data["code"] if failed else None
        assert code != "internal", name
        if reads:
            assert code != "forbidden" or role == "worker", name
        elif role == "viewer" or (role == "worker" and name in ONLY_LEADERS):
            assert (code, name in listed, site.board.dump()) == ("forbidden", False, before), name
        elif name in ONLY_LEADERS:
            assert code != "forbidden" and name in listed, name
    actors = {entry["actor"] for entry in site.board.human("events", all=True, limit=200)["events"]}
    own = {"viewer": set(), "worker": {"worker:sam"}}.get(role, {"leader:sam"})
    assert actors - {"human:pat", "worker:bob"} == own


def test_a_foreign_host_or_origin_is_refused_even_with_a_token(site):
    client, port = site.holder("sam", "human"), site.port
    foreign = [
        {"Host": host} for host in ("evil.example", f"evil.example:{port}", "127.0.0.1.evil.example", "a@localhost")
    ]
    foreign += [{"Origin": origin} for origin in ("http://evil.example", f"http://127.0.0.1:{port + 1}", "null", "")]
    for headers in foreign:
        body, mcp_headers = rpc("tools/list")
        answers = [client.get(path, **headers) for path in (*PATHS, f"/?token={client.token}")]
        assert {each.status for each in (*answers, client.request("POST", "/mcp", body, mcp_headers | headers))} == {
            403
        }
    with pytest.raises(InvalidStatus, match="403"):
        client.tab(Origin="http://evil.example")
    for path in ("?token=x&", "static/page.js"):
        with pytest.raises(InvalidStatus, match="404"):
            client.tab(path)
    through_a_tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.get("/", Origin=site.url).status == client.get("/", **through_a_tunnel).status == 200


def test_behind_a_proxy_its_address_is_the_servers(sqlite_board):
    with served(sqlite_board, url="https://board.example.com", behind_proxy=True) as site:
        client = site.holder("sam", "human")
        assert site.link.startswith("https://board.example.com/?token=")
        for host in ("board.example.com", f"127.0.0.1:{site.port}"):
            assert client.get("/", Host=host, Origin="https://board.example.com").status == 200
        assert client.get("/", Host="board.example.com", Origin="http://board.example.com").status == 403


@pytest.mark.parametrize("role", ["viewer", "worker", "leader"])
def test_another_project_looks_like_one_that_does_not_exist(site, role):
    client, before = site.holder("sam", role, only="shop"), site.board.dump()

    def same_but_for(real, missing, ask):
        one, other = (json.dumps(ask(value)) for value in (real, missing))
        assert one == other.replace(str(missing), str(real)) and SECRET.lower() not in one.lower()
        return one

    for path in ("events", "workflow?includeTasks=true"):
        same_but_for(1, 987, lambda id, path=path: client.get(f"/api/v1/projects/{id}/{path}").json)
        assert [client.get(f"/api/v1/projects/{id}/{path}").status for id in (1, 2)] == [404, 200]
    for tool in TOOLS:
        name, properties = tool["name"], find_tool(tool["name"]).parameters
        own = least_arguments(tool, 3) | ({"on": [3]} if "on" in properties else {})

        def call(name=name, own=own, **more):
            return client.outcome(name, **own | more)

        same_but_for("web", "nowhere", lambda project: call(project=project))
        for link in properties.keys() & {"id", "parent", "depends_on", "on", "replacement"}:
            assert same_but_for(1, 987, lambda id, link=link: call(**{link: id})).startswith("[true"), (name, link)
    for link in ("parent", "depends_on"):
        same_but_for(
            1, 987, lambda id, link=link: client.outcome("tam_plan", tasks=[{"key": "a", "title": "A", link: id}])
        )
    assert site.board.dump() == before
    assert [project["name"] for project in client("tam_project_list")] == ["shop"]
    assert client("tam_task_list", search=SECRET)["total"] == client("tam_task_list", tag=SECRET)["total"] == 0
    theirs = site.board.human("events", limit=1)["next_cursor"]
    assert client.refused("tam_events", cursor=theirs)["code"] == "invalid"


def test_a_token_follows_its_project_through_a_rename(site):
    client = site.holder("sam", only="shop")
    site.board.human("project.edit", name="shop", new_name="store")
    site.board.human("project.edit", name="web", new_name="shop")
    assert client("tam_status")["project"]["name"] == "store"
    assert client.refused("tam_status", project="shop")["code"] == "not_found"


def test_no_argument_changes_who_calls(site):
    ada = site.holder("ada")
    for tool in ("tam_task_comment", "tam_task_accept"):
        arguments = {"id": 1} | ({"text": "x"} if tool == "tam_task_comment" else {})
        assert "acts only as 'ada'" in ada.refused(tool, **arguments, agent="lead")["message"]
        assert ada.refused(tool, **arguments, role="leader")["code"] == "invalid"
    assert ada("tam_brief", agent="ada")["role"] == "worker"
    assert ada.refused("tam_task_create", title="x", project="new")["code"] == "not_found"


def test_a_worker_cannot_get_round_review_by_any_argument(site):
    """Task 1 awaits review, 2 waits for it, and 4 needs review and is the worker's own."""
    board, ada, rng = site.board, site.holder("ada"), random.Random(18)
    board.add(review=True, depends_on=[])
    values = {"integer": (1, 2, 4, 5), "boolean": (True, False), "array": ([1], [4], ["x"]), "string": ("x", "main")}
    writes = [tool for tool in TOOLS if not tool["annotations"]["readOnlyHint"] and tool["name"] != "tam_plan"]
    succeeded = set()
    for _ in range(250):
        tool = rng.choice(writes)
        schema, arguments = tool["inputSchema"], {}
        for name, shape in schema["properties"].items():
            if name not in ("wait", "agent", "project") and (name in schema.get("required", ()) or rng.random() < 0.2):
                arguments[name] = rng.choice(shape.get("enum") or values[shape["type"]])
        if not ada.outcome(tool["name"], **arguments)[0]:
            succeeded.add(tool["name"])
    assert {"tam_task_update", "tam_task_claim", "tam_task_create"} <= succeeded
    first, second, own = map(board.task, (1, 2, 4))
    assert (first["state"], first["review"], 1 in second["waiting_for"]) == ("submitted", True, True)
    assert own["review"] and "done" not in (own["status"], second["status"])
    assert "needs review" in ada.refused("tam_task_complete", id=board.add(), branch="tam/task-1")["message"]
    outsider = site.holder("eve", only="shop")
    assert outsider.refused("tam_task_submit", id=3, summary="x", branch="main")["code"] == "forbidden"


def test_a_workers_branch_is_queued_to_land_only_by_a_leader(site):
    git.init()
    git.branch("work", {"a": "a"})
    board, ada, viewer = site.board, site.holder("ada"), site.holder("sam", "viewer")
    task_id = ada("tam_task_claim", id=board.add())["task"]["id"]
    work, before = {"id": task_id, "summary": "x", "branch": "work"}, board.dump()
    assert "needs review" in ada.refused("tam_task_submit", **work)["message"] and board.dump() == before
    assert viewer.refused("tam_task_submit", **work) == viewer.refused("tam_task_submit", **work | {"branch": "none"})
    ada("tam_task_update", id=task_id, review=True)
    ada("tam_task_submit", **work)
    assert ada.refused("tam_task_complete", id=task_id)["code"] == "forbidden"
    for change in ({"status": "done"}, {"review": False}):
        assert ada.refused("tam_task_update", id=task_id, **change)["code"] == "forbidden"
    assert board.sql("SELECT state FROM landing") == [("in_review",)]
    board.human("task.accept", id=task_id)
    assert board.sql("SELECT state FROM landing") == [("waiting",)]


def test_no_answer_names_a_folder_of_the_host(sqlite_board, tmp_path, monkeypatch):
    repository = tmp_path / f"{SECRET} (old)" / f"my {SECRET}"
    repository.mkdir(parents=True)
    monkeypatch.chdir(repository)
    git.init()
    git.branch("work", {"a": "a"})
    with Board(sqlite_board.database) as board, served(board) as site:
        ada, lead = site.holder("ada"), site.holder("lead", "leader")
        work = {"id": ada("tam_task_claim", id=board.add(review=True))["task"]["id"], "summary": "x"}
        refusals = [ada.refused("tam_task_submit", **work, branch="none")]
        answers = [ada("tam_task_submit", **work, branch="work"), ada.get("/api/v1/projects/1/events").json]
        answers += [lead.outcome(t["name"], **least_arguments(t)) for t in TOOLS if t["annotations"]["readOnlyHint"]]
        shutil.rmtree(".git")
        refusals.append(lead.refused("tam_task_diff", id=1))
        Path(".git").write_text(f"gitdir: {tmp_path}/{SECRET}/.git")
        work["id"] = ada("tam_task_claim", id=board.add(review=True))["task"]["id"]
        refusals.append(ada.refused("tam_task_submit", **work, branch="work"))
    for refusal, cause in zip(refusals, ("no branch 'none'", "fetch work", "not a git repository"), strict=True):
        assert cause in refusal["message"]
    assert not [each for each in map(str, refusals + answers) if SECRET in each or str(tmp_path) in each]


def test_revoking_ends_a_call_that_waits(board):
    with served(board) as site:
        ada = site.holder("ada")
        ada.start("tam_task_next", claim=True, wait=50)
        site.client(ada.token)("tam_status")
        board.human("token.revoke", name="ada")
        board.add()
        answer = ada.receive()
        assert answer.status == 401 or b"revoked" in answer.body
        assert board.task(1)["state"] == "planned" and ada.mcp("ping").status == 401


def test_a_fault_tells_the_client_nothing_of_the_host(site, monkeypatch, home):
    client = site.holder("sam")
    monkeypatch.setattr("tam.service.Session.project", lambda *_: open("/private/place"))  # noqa: SIM115
    answer, error = client.get("/api/v1/projects/1/events"), client.refused("tam_status")
    assert (answer.status, answer.json["error"], error["code"]) == (500, error, "internal")
    assert "/" not in error["message"] and "/private/place" in (home / ".tam/logs/tam.log").read_text()
