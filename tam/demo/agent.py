"""A simulated agent, which the demo's run starts for each attempt. It follows a script, and edits real files."""

import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from tam.demo.shop import Edit
from tam.demo.story import scene_for
from tam.errors import TamError
from tam.service import Session
from tam.service.core.session import caller_of
from tam.service.operations import lifecycle, questions, tasks
from tam.service.queries.handover import Handover
from tam.service.supervision import note_attempt
from tam.settings import load_settings
from tam.text import one_line

_MARKER = re.compile(r"^[<|=>]{7}(?: .*)?\n", re.MULTILINE)
_LIMIT = "Rate limit reached. Try again in 8 seconds (simulated)"
_TOKENS_A_STEP, _USD_A_TOKEN = 9_400, 4e-6  # made up


class SimulatedAgent:
    """One attempt, at the task that the run's variables name."""

    def __init__(self, step_seconds: float) -> None:
        settings = load_settings()
        assert settings.attempt_task and settings.attempt
        self._session = session = Session(settings, caller_of(settings, at_terminal=False))
        self._id, self._attempt = settings.attempt_task, settings.attempt
        self._scene = scene_for(tasks.show(session, self._id)["task"]["title"])
        self._handover = session.read(lambda tx: Handover(tx, session.task(tx, self._id))).as_data()
        self._step_seconds = step_seconds
        self._tokens = 0

    def work(self) -> None:
        scene, earlier = self._scene, self._handover
        sources = [*Path().glob("shop/*.py"), *Path().glob("notes/*.md")]
        if conflicted := [path for path in sources if _MARKER.search(path.read_text("utf-8"))]:
            self._resolve(conflicted)
        elif earlier["submissions"]:
            self._rework(earlier["reason"] or "The task was reopened.")
        elif scene.meets_limit and self._attempt == 1:
            self._steps(scene.notes[:1])
            sys.exit(_LIMIT)
        elif scene.question and not earlier["questions"]:
            self._steps(scene.notes[:1])
            questions.ask(self._session, self._id, scene.question, list(scene.edits_by_answer))
        elif scene.question:
            self._follow_answer(earlier["questions"][-1]["answer"])
        else:
            self._steps(scene.notes)
            self._hand_in(scene.summary, scene.edits or [self._note(scene.title)])

    def _resolve(self, conflicted: list[Path]) -> None:
        """Keep both sides, which is right for the script's edits."""
        names = ", ".join(path.as_posix() for path in conflicted)
        self._steps([f"Resolving a conflict in {names}", "Both changes are needed; keeping both"])
        for path in conflicted:
            path.write_text(_MARKER.sub("", path.read_text("utf-8")), "utf-8")
        self._hand_in(f"Resolved the conflict in {names} by keeping both changes.", [])

    def _rework(self, reason: str) -> None:
        self._steps([f"Reading the review: {one_line(reason)}", "Writing it down"])
        note = self._note(reason)
        self._hand_in(f"A simulated agent cannot act on a review, so it copied yours to {note.path}.", [note])

    def _follow_answer(self, answer: str) -> None:
        self._steps([f"The answer is: {one_line(answer)}", *self._scene.notes[1:]])
        if edits := self._scene.edits_by_answer.get(answer):
            self._hand_in(self._scene.summary, edits)
        else:
            note = self._note(answer)
            self._hand_in(f"A simulated agent knows only its options, so it copied your answer to {note.path}.", [note])

    def _note(self, text: str) -> Edit:
        """What stands in for work that the script does not have."""
        return Edit(f"notes/task-{self._id}-{self._attempt}.md", "".join(f"> {line}\n" for line in text.splitlines()))

    def _steps(self, notes: Iterable[str]) -> None:
        for note in notes:
            print(note, flush=True)
            for comment in lifecycle.progress(self._session, self._id, note)["comments"]:
                lifecycle.progress(self._session, self._id, f"Noted, {comment['by']}: {comment['text']}")
            self._tokens += _TOKENS_A_STEP + 100 * len(note)
            cost = self._tokens * _USD_A_TOKEN
            note_attempt(self._session, self._id, self._attempt, tokens=self._tokens, cost_usd=cost)
            time.sleep(self._step_seconds)

    def _hand_in(self, summary: str, edits: Iterable[Edit]) -> None:
        for edit in edits:
            edit.apply(Path())
            print(f"> Edit {edit.path}")
        print(summary)
        lifecycle.submit(self._session, self._id, summary)


def main(step_seconds: float) -> None:
    print("This agent is simulated. It calls no model, and its tokens and cost are made up.", flush=True)
    try:
        SimulatedAgent(step_seconds).work()
    except TamError as refusal:  # the user has cancelled the task, say
        sys.exit(refusal.message)


if __name__ == "__main__":
    main(float(sys.argv[1]))
