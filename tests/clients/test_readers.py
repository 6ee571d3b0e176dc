"""The clients' recorded output, read as a run reads it."""

import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tam.runs.clients import CLIENTS, Request, Resume

RECORDED = Path(__file__).parent / "recorded"
each_client = pytest.mark.parametrize("client", CLIENTS)


def recorded(client, name):
    return (RECORDED / client / f"{name}.jsonl").read_bytes()


def reader_of(client, resume=None):
    return CLIENTS[client].launch(Request([client], {}, Path.cwd(), resume=resume)).reader


def read(client, output, exit_code=0, resume=None):
    reader = reader_of(client, resume)
    log = b"".join(reader.feed(output[start : start + 97]) for start in range(0, len(output), 97))
    return reader, (log + reader.finish(exit_code)).decode()


@pytest.mark.parametrize(
    ("client", "tokens", "cost"), [("claude", 5000, 0.02016), ("codex", 5000, None), ("gemini", 6250, None)]
)
def test_a_success_gives_a_summary_a_session_what_was_spent_and_a_readable_log(client, tokens, cost):
    reader, log = read(client, recorded(client, "success"))
    assert (reader.summary, reader.tokens, reader.cost_usd) == ("FINAL: wrote the greeting.", tokens, cost)
    assert len(reader.session) == 36 and not (reader.outage or reader.error or reader.session_lost)
    lines = log.splitlines()
    assert (lines[0], lines[-1]) == ("I will write the file.", "FINAL: wrote the greeting.")
    assert "  1 passed in 0.02s" in lines and "> tam_task_progress by MCP" in lines
    assert "hello1.txt" in lines[1] and "make test" in lines[2] and "{" not in log


@pytest.mark.parametrize(
    ("client", "tokens", "cost"), [("claude", 1250, 0.00504), ("codex", 1250, None), ("gemini", 2500, None)]
)
def test_a_resumed_session_counts_only_what_is_new(client, tokens, cost):
    first, _ = read(client, recorded(client, "success"))
    second, _ = read(client, recorded(client, "resume"), resume=Resume(first.session, first.tokens))
    assert (second.session, second.tokens, second.cost_usd) == (first.session, tokens, cost)


@each_client
def test_a_session_that_cannot_be_resumed_is_told_from_a_failure(client):
    assert read(client, b"No conversation found\n", 1, Resume("gone"))[0].session_lost
    assert not read(client, recorded(client, "rate-limit"), 1, Resume("kept"))[0].session_lost
    reader, _ = read(client, b"error: unknown option '--fast'\n", 1)
    assert (reader.error, reader.session_lost, reader.outage) == ("error: unknown option '--fast'", False, None)


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_the_summary_names_denied_tools(client):
    reader, _ = read(client, recorded(client, "permission-denied"))
    assert reader.summary.startswith("FINAL: wrote the greeting.\n\nDenied: ")
    assert "git add -A && git commit" in reader.summary


OUTAGES = {
    "rate-limit": "rate_limit",
    "usage-limit": "usage_limit",
    "overloaded": "overload",
    "auth-failure": "bad_key",
    "no-credit": "no_credit",
}


@pytest.mark.parametrize(
    ("client", "name"), sorted((file.parent.name, file.stem) for file in RECORDED.glob("*/*") if file.stem in OUTAGES)
)
def test_each_outage_is_named(client, name):
    reader, log = read(client, recorded(client, name), 1)
    # With an API key, Claude Code words a usage limit as a rate limit.
    assert reader.outage.kind == ("rate_limit" if (client, name) == ("claude", "usage-limit") else OUTAGES[name])
    assert reader.outage.is_permanent == (name in ("auth-failure", "no-credit"))
    assert reader.error in log and not reader.summary and not reader.heard and reader.tokens is None


@pytest.mark.parametrize(
    ("client", "name"),
    [("claude", "rate-limit"), ("claude", "auth-failure"), ("claude", "overloaded"), ("codex", "auth-failure")],
)
def test_an_outage_is_told_at_the_first_retry_and_forgotten_if_the_client_recovers(client, name):
    reader, lines = reader_of(client), recorded(client, name).splitlines(keepends=True)
    reader.feed(b"".join(lines[: 2 if client == "claude" else 3]))
    assert reader.outage.kind == OUTAGES[name]
    reader.feed(recorded(client, "success"))
    assert reader.outage is None


def test_a_usage_limit_has_its_reset_time(monkeypatch):
    noon = time.mktime((2027, 1, 2, 12, 0, 0, 0, 0, -1))
    monkeypatch.setattr(time, "time", lambda: noon)
    assert read("codex", recorded("codex", "usage-limit"), 1)[0].outage.resets_at == noon + 8 * 3600 + 6 * 60
    event = b'{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1798909999}}\n'
    outage = read("claude", event + recorded("claude", "usage-limit"), 1)[0].outage
    assert (outage.kind, outage.resets_at) == ("usage_limit", 1798909999)
    assert read("claude", event + recorded("claude", "success"))[0].outage is None


@each_client
def test_a_client_that_waits_for_its_model_is_not_heard(client):
    assert read(client, recorded(client, "hang"), None)[0].heard == 0


def test_tokens_are_known_when_claude_is_ended_before_its_result():
    reader, _ = read("claude", recorded("claude", "success")[:-200], None)
    assert (reader.tokens, reader.cost_usd) == (4 * 1201, None)


def test_claudes_result_when_it_is_interrupted_has_the_cost_and_is_no_error():
    result = {"type": "result", "is_error": True, "terminal_reason": "aborted_streaming", "errors": ["[diagnostic]"]}
    result |= {"total_cost_usd": 0.01, "usage": {"input_tokens": 2000, "output_tokens": 100}}
    reader, _ = read("claude", json.dumps(result).encode(), None)
    assert (reader.tokens, reader.cost_usd, reader.error) == (2100, 0.01, None)


def codex_count(total):
    return {"payload": {"type": "token_count", "info": {"total_token_usage": {"input_tokens": total}}}}


def gemini_message(name, year, tokens):
    return {"id": name, "timestamp": f"{year}-01-02T19:17:43.036Z", "tokens": {"total": tokens}}


@pytest.mark.parametrize(
    ("client", "file", "lines"),
    [
        ("codex", ".codex/sessions/2027/01/02/rollout-2027-{}.jsonl", [*map(codex_count, (100, 400, 700))]),
        (
            "gemini",
            ".gemini/tmp/work/chats/session-2027-{:.8}.jsonl",
            [gemini_message("old", 2001, 100), *(gemini_message(name, 2999, 300) for name in "aab")],
        ),
    ],
)
def test_the_tokens_of_a_client_that_is_ended_early_come_from_its_transcript(client, file, lines, home):
    session = read(client, recorded(client, "hang"), None)[0].session
    (path := home / file.format(session)).parent.mkdir(parents=True)
    path.write_text("\n".join(map(json.dumps, lines)) + '\n{"cut')
    assert read(client, recorded(client, "hang"), None, Resume(session, 100))[0].tokens == 600


@each_client
def test_talk_of_limits_is_no_outage_and_stays_text(client):
    talk = rb"\u001b[2JAPI Error: 429. You've hit your limit"
    output = recorded(client, "success").replace(b"FINAL", talk).replace(b"1 passed", talk)
    reader, log = read(client, output)
    assert reader.outage is None and "429" in reader.summary and "\x1b" not in log + reader.summary


@each_client
def test_unknown_events_and_an_endless_line_change_nothing(client):
    output = recorded(client, "success")
    noisy = output.replace(b"\n", b'\n{"type":"novel","error":"429"}\n{"type":[1]}\n{' + b"[" * 5000 + b"\n")
    reader = reader_of(client)
    assert reader.feed(b"x" * (17 << 20)) + reader.feed(b"x\n") == b""
    assert reader.feed(noisy).decode() == read(client, output)[1]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=3,
)


@given(st.sampled_from(sorted(RECORDED.glob("*/*.jsonl"))), st.randoms(use_true_random=True), VALUES)
def test_a_known_event_in_a_new_shape_breaks_nothing(file, random, other):
    def reshaped(value):
        if random.random() < 0.1:
            return other
        if isinstance(value, dict):
            return {key: reshaped(each) for key, each in value.items()}
        return [reshaped(each) for each in value] if isinstance(value, list) else value

    events = [json.dumps(reshaped(json.loads(line))) for line in file.read_text().splitlines()]
    reader, _ = read(file.parent.name, "\n".join(events).encode())
    assert reader.tokens is None or 0 <= reader.tokens < 2**63
    assert reader.summary.encode().decode() == reader.summary
