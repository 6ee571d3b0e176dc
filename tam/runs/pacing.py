"""How many workers a run may use, given what its attempts have met. Pure: the caller gives the time.

working --a limit--> paused --the time is up--> probing --the probe gets on--> working
                       ^-------- a limit, again ---'
any state --stop--> stopping
"""

from typing import Literal, get_args

FIRST_PAUSE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 15 * 60
PROBE_SECONDS = 60  # an agent that has gone on this long is past the limit

Limit = Literal["rate_limit", "usage_limit", "overload", "remote_away"]
Fault = Literal["bad_key", "no_credit", "agent_broken"]
FAULTS = get_args(Fault)
PauseReason = Limit | Literal["agent_broken"]
StopReason = Fault | Literal["budget", "interrupted", "requested"]


class Pacing:
    """The state machine of a run."""

    def __init__(self) -> None:
        self.state: Literal["working", "paused", "probing", "stopping"] = "working"
        self.reason: PauseReason | StopReason | None = None
        self.cause: str | None = None  # for people
        self.resumes_at: float | None = None
        self.pauses = 0  # an attempt remembers this, to tell a limit that was counted from a new one
        self._backoff = FIRST_PAUSE_SECONDS

    @property
    def has_waited_long(self) -> bool:
        """Whether the pauses in a row have grown as long as they get."""
        return self._backoff == LONGEST_PAUSE_SECONDS

    def workers(self, wanted: int) -> int:
        """How many attempts may be under way."""
        return {"working": wanted, "probing": 1}.get(self.state, 0)

    def pause(self, reason: PauseReason, cause: str, now: float, *, since: int, resets_at: float | None = None) -> None:
        """Wait until the reset, or for twice as long as last time. `since` is `pauses` at the attempt's start."""
        is_current = since == self.pauses
        reset = resets_at if resets_at and resets_at > now else None
        # Attempts that ran side by side meet the same limit. It counts once, unless one knows of a later reset.
        if self.state == "stopping" or not (is_current or (reset and reset > (self.resumes_at or now))):
            return
        self.state, self.reason, self.cause = "paused", reason, cause
        self.resumes_at = max(reset, now + FIRST_PAUSE_SECONDS) if reset else now + self._backoff
        self._backoff = min(self._backoff * 2, LONGEST_PAUSE_SECONDS)
        self.pauses += 1

    def advance(self, now: float) -> None:
        if self.resumes_at is not None and now >= self.resumes_at:
            self.probe()

    def probe(self) -> None:
        """End a pause, with one worker at first."""
        if self.state == "paused":
            self.state, self.resumes_at = "probing", None

    def lasted(self, seconds: float, *, since: int) -> None:
        """An agent is still at work. A broken one can take any time to fail, so only a limit is ruled out."""
        is_probe = self.state == "probing" and since == self.pauses
        if is_probe and seconds >= PROBE_SECONDS and self.reason != "agent_broken":
            self._work()

    def got_through(self, *, since: int) -> None:
        """An attempt has ended, and met neither a limit nor a broken agent."""
        if since == self.pauses and self.state in ("working", "probing"):
            self._backoff = FIRST_PAUSE_SECONDS
            self._work()

    def stop(self, reason: StopReason, cause: str | None = None) -> None:
        """Start nothing more. The first reason stands, unless a person then ends the run."""
        if self.state != "stopping" or reason in ("interrupted", "requested"):
            self.state, self.reason, self.cause, self.resumes_at = "stopping", reason, cause, None

    def _work(self) -> None:
        self.state, self.reason, self.cause = "working", None, None
