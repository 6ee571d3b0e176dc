"""What a run may spend, and what it has spent. Pure: the caller gives the time."""

from collections.abc import Sequence

from tam.errors import Invalid
from tam.runs.options import RunOptions
from tam.service.moments import read_moment
from tam.text import counted

LEAST_USD = 0.0001  # a client's limit is given no more exactly


class Budget:
    def __init__(self, options: RunOptions, now: float) -> None:
        self.attempts = 0
        self.tokens: int | None = None
        self.cost_usd: float | None = None
        self.until = None if options.until is None else deadline(options.until, now)
        self._options = options
        self._last_counted: object = None
        self._priced_tokens = 0
        self._least_share = 0.0

    def share(self, workers: int, held: Sequence[float]) -> float | None:
        """The dollars that one more attempt may spend, beside the shares that others hold. 0 if it must wait.

        About half of what is left is shared out, so that the rest can finish the tasks whose shares run out. No share
        is smaller than an attempt has been seen to need: fewer work at once instead, and the last takes all.
        """
        if (left := self.usd_left) is None:
            return None
        wanted = max(left / (2 * workers - 1), self._least_share)
        if not held:
            return min(wanted, left)
        return wanted if wanted <= left - sum(held) else 0

    def spend(self, attempt: object, tokens: int | None, cost_usd: float | None, *, ran_out: bool = False) -> None:
        """Count an attempt's cost. Told twice in a row, as when the database was away, it counts once."""
        if attempt is self._last_counted:
            return
        self._last_counted = attempt
        self.attempts -= ran_out  # it was tam that cut it short, so going on is no new attempt
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens
        if cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + cost_usd
            self._priced_tokens += tokens or 0
            self._least_share = max(self._least_share, cost_usd * (2 if ran_out else 1))

    @property
    def _usd_spent(self) -> float:
        """A client that was killed has told its tokens and not their cost. They count at the price of the others."""
        return (self.cost_usd or 0) * ((self.tokens or 0) / self._priced_tokens if self._priced_tokens else 1)

    @property
    def usd_left(self) -> float | None:
        return None if self._options.budget is None else self._options.budget - self._usd_spent

    def used_up(self, now: float) -> str | None:
        """Which limit has been reached, in words."""
        options = self._options
        if self.usd_left is not None and self.usd_left < LEAST_USD:
            return f"${self._usd_spent:.2f} was spent, and --budget is ${options.budget:.2f}"
        if options.max_tokens and (self.tokens or 0) >= options.max_tokens:
            return f"{self.tokens:,} tokens were used, and --max-tokens is {options.max_tokens:,}"
        if options.max_attempts and self.attempts >= options.max_attempts:
            return f"--max-attempts allows {counted(options.max_attempts, 'attempt')}"
        if self.until and now >= self.until:
            return f"the time given with --until ({options.until}) has come"
        return None


def deadline(text: str, now: float) -> float:
    """When the time given with --until comes."""
    moment = read_moment(text, now, 1)
    if moment is None:
        raise Invalid("--until takes a time such as 07:00, 7am, 8h, 90m or 2027-01-31T07:00")
    if moment <= now:
        raise Invalid(f"--until {text} is in the past")
    return moment
