import json
import time

import pytest
from markdown_it import MarkdownIt

from tam.engine.request import Work
from tam.service import landings, supervision
from tam.service.report_page import as_markdown

HOSTILE = "<img src=x> [a](http://b) **c**\n# d\x1b[2J"


def attempt(board, title, **facts):
    task = board.add(title)
    board.agent("ada")("task.claim", id=task)
    if facts:
        supervision.note_attempt(board.human.session, task, 1, **facts)
    return task


def night(board):
    ada = board.agent("ada")
    task = attempt(board, "Lands", tokens=1000, cost_usd=0.25)
    landings.hand_in(ada.session, task, Work("repo", "tam/1", "a" * 40, queued=True), "Did it")
    landings.mark_landed(board.human.session, task, "a" * 40, "main", "b" * 40)
    ada("task.done", id=attempt(board, "By hand", tokens=500))
    ada("task.release", id=attempt(board, HOSTILE), failed=True, note=f"The check failed: {HOSTILE}")
    ada("task.ask", id=board.add("Unclear"), text="Tabs?")


def test_it_has_what_landed_failed_was_spent_and_needs_a_person(board):
    board.human("project.add", name="other")
    board.actor(project="other")("task.add", title="Elsewhere")
    board.actor(project="other")("task.done", id=1)
    night(board)
    report = board.human("report")
    assert report["landed"] == [{"task_id": 2, "title": "Lands", "into": "main", "commit": "b" * 40}]
    assert report["completed"] == [{"task_id": 3, "title": "By hand"}]
    assert [(each["task_id"], each["why"]) for each in report["failed"]] == [(4, f"The check failed: {HOSTILE}")]
    assert [(each["detail"], each["command"]) for each in report["needs_you"]] == [
        ("Tabs?", 'tam task answer 5 "TEXT"')
    ]
    assert json.dumps([report[key] for key in ("attempts", "tokens", "cost_usd")]) == "[3, 1500, 0.25]"

    board.advance(86_400 + 60)
    later = board.human("report")
    assert (later["landed"], later["completed"], later["failed"], later["attempts"]) == ([], [], [], 0)
    assert (later["tokens"], later["cost_usd"], later["needs_you_total"]) == (None, None, 1)
    assert board.human("report", since="2d") | {"since": report["since"]} == report


def test_a_long_failure_keeps_its_end_and_a_question_its_options(sqlite_board):
    ada = sqlite_board.agent("ada")
    ada("task.release", id=attempt(sqlite_board, "A"), failed=True, note=f"The check failed: {'.' * 4000} 1 failed")
    ada("task.ask", id=1, text="Indent?", options=["Tabs", "Spaces"])
    report = sqlite_board.human("report")
    why = report["failed"][0]["why"]
    assert why.startswith("The check failed") and why.endswith("1 failed") and len(why) == 500
    assert report["needs_you"][0]["detail"] == "Indent? (Tabs / Spaces)"


def test_a_long_list_keeps_the_newest_and_its_total(sqlite_board):
    for _ in range(52):
        sqlite_board.human("task.done", id=sqlite_board.add())
    report = sqlite_board.human("report")
    assert [each["task_id"] for each in report["completed"]] == list(range(3, 53))
    assert "## Completed (50 of 52)" in as_markdown(report)


def test_text_stays_text_in_each_format(sqlite_board):
    night(sqlite_board)
    text, markdown = (sqlite_board.tam("report", "--format", each).out for each in ("text", "markdown"))
    assert "3 attempts, 1,500 tokens, $0.25." in text and '    tam task answer 4 "TEXT"\n' in text
    assert "\x1b" not in text + markdown and "\n# d" not in text
    page = MarkdownIt().render(markdown)
    assert page.count("<h1>") == 1 and not any(tag in page for tag in ("<img", "<a ", "<strong"))
    assert sqlite_board.tam("report", "--format", "json").data["failed"][0]["title"] == HOSTILE


def test_since_takes_a_time_of_day_and_a_date(sqlite_board):
    in_an_hour = time.strftime("%H:%M", time.localtime(time.time() + 3600))
    yesterday = sqlite_board.human("report", since=in_an_hour)["since"]
    assert (
        sqlite_board.human("report", since="25h")["since"]
        < yesterday
        < sqlite_board.human("report", since="21h")["since"]
    )
    assert sqlite_board.human("report", since="2027-01-02T18:00+02:00")["since"] == "2027-01-02T16:00:00Z"


@pytest.mark.parametrize("since", ["", "soon", "25:00", "-1h", "0001-01-01"])
def test_a_time_that_cannot_be_read_is_refused(sqlite_board, since):
    assert sqlite_board.human.refused("report", since=since).code == "invalid"


def test_the_lines_of_a_cause_do_not_run_together(sqlite_board):
    note = "Held back:\n- .env: a secret\n\n- big.bin: too large\nMend each.\nThen go on"
    sqlite_board.agent("ada")("task.release", id=attempt(sqlite_board, "A"), failed=True, note=note)
    page = as_markdown(sqlite_board.human("report"))
    assert "Held back: .env: a secret; big.bin: too large; Mend each. Then go on" in page.replace("\\", "")
