"""Telling that a model's provider refuses all work, from a client's error or from the end of any program's output."""

import re
from typing import Literal, NamedTuple

from tam.runs.clients.resets import reset_time
from tam.text import clip, one_line

Kind = Literal["rate_limit", "usage_limit", "overload", "bad_key", "no_credit", "remote_away"]

_TITLES: dict[Kind, str] = {
    "rate_limit": "rate limit",
    "usage_limit": "usage limit",
    "overload": "the model is overloaded or out of reach",
    "bad_key": "bad key",
    "no_credit": "no credit",
    "remote_away": "git",
}

# The first that fits. Gemini words a rate limit as OpenAI words an empty account, so it goes by its status.
_SIGNS: list[tuple[Kind, str]] = [
    ("usage_limit", r"usage.limit|(hit|reached) your [\w -]{0,20}limit|(daily|weekly|session|\d-hour) (quota|limit)"),
    ("usage_limit", r"exhausted your capacity|out of extra usage"),
    ("no_credit", r"credit balance|out of credits|insufficient.(quota|credits|balance)|billing_error|\b402\b"),
    ("no_credit", r"quota exceeded\. check your plan"),
    ("bad_key", r"\b401\b|authentication.?(error|failed)|(invalid|incorrect|missing).(x-)?api.key|api key not valid"),
    ("bad_key", r"not logged in|run /login|(token|key) (has )?(expired|been revoked)|set an auth method|_API_KEY"),
    ("rate_limit", r"\b429\b|rate.?limit|too many requests|resource.(has been )?exhausted|quota"),
    ("overload", r"(status|error|code|http)\W+5\d\d\b|overloaded|at capacity|high demand|service.?unavailable"),
    ("overload", r"unable to connect|connection (error|refused|failed)|fetch failed|error sending request"),
    ("overload", r"request timed out|stream disconnected"),
]

# A line of a program's output counts only if it is a refusal from its start, and not a sentence about one.
# The group `provider` has the wordings of models' providers, and `library` those of their libraries, which a project's
# own tests may call with no key. Any software may print the others.
_REFUSAL = re.compile(
    r"""[\[!✕✗❌⚠■ ]* (?: (?:api\ )?error (?:\ code)? \W+ | fatal \W+ | http \W+ )*
    (?: (?P<provider>
          you(?:'ve|’ve|\ have)?\ (?:hit|reached|exceeded|exhausted)\ your\ [\w -]{0,20} (?:limit|quota|capacity)
        | (?:your\ )? credit\ balance\ is\ too\ low
        | (?<=api\ error:\ ) (?:401|429|503|529)\b
        | request\ rejected\ \(429\) | repeated\ 529 | exceeded\ retry\ limit | resource\ has\ been\ exhausted
        | (?:selected|the)\ model\ is\ (?:at\ cap|overl)
        | claude\ (?:ai\ )?usage\ limit\ reached | (?:weekly|\d-hour)\ limit\ reached
        | (?:invalid\ api\ key|not\ logged\ in)\ [·∙]
        )
      | (?P<library>
          (?:anthropic|openai|litellm) [\w.]*\. (?:RateLimit|Overloaded|ServiceUnavailable|Authentication)Error:
        )
      | (?:[\w.]+\.)? (?:RateLimit|Overloaded|ServiceUnavailable)Error:
      | (?<=error:\ ) (?:401|429|503|529)\ \{
      | unexpected\ status\ (?:401|429|503)
      | (?: (?:usage|rate|weekly|session|\d-hour)\ limit\ (?:reached|exceeded)
          | 429 (?:\W+too\ many\ requests)? | (?:529\ )?overloaded | quota\ exceeded | not\ logged\ in
          | (?:invalid|incorrect)\ api\ key (?:\ provided)? | api\ key\ not\ valid
        ) (?: \s*$ | [.,!\]] (?!\w) | \|\d | \ [·∙•-]\ | \ for\ (?:requests|tokens|\S+\ in\ organization) )
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_TEST_RESULT = re.compile(r"\b\d+ (passed|failed|passing|failing|tests?|examples?)\b|^(OK|ok|PASS|FAIL|FAILED)\b")
_INTRODUCTION = re.compile(r"(?i)\b(says?|prints?|shows?|reads?|returns?|answers?|message|text|is|now|e\.g\.):$")
_LAST_LINES = 3


class Outage(NamedTuple):
    """A refusal that is no task's fault. `resets_at` is in Unix seconds."""

    kind: Kind
    message: str
    resets_at: float | None = None
    is_certain: bool = True  # false for words that the task's own software could have printed

    @property
    def is_permanent(self) -> bool:
        """Whether only a person can end it."""
        return self.kind in ("bad_key", "no_credit")

    def in_view_of(self, task: str) -> "Outage":
        """The same, but in doubt if the task's text has these very words, which a program may only be repeating."""
        is_quoted = self.message.rstrip(".").casefold() in one_line(task).casefold()
        return self._replace(is_certain=False, resets_at=None) if is_quoted else self

    def __str__(self) -> str:
        return f"{_TITLES[self.kind]}: {self.message}"


def outage_in_error(error: str, now: float) -> Outage | None:
    """The outage that a client's own error reports, if any."""
    error = error[:2_000].strip()
    for kind, sign in _SIGNS:
        if re.search(sign, error, re.IGNORECASE):
            return Outage(kind, clip(one_line(error), 300), reset_time(error, now))
    return None


def outage_in_output(output: str, now: float) -> Outage | None:
    """The outage that any program's output ends with, if any."""
    lines = [line.strip()[:300] for line in output.rpartition("```")[2].splitlines() if line.strip()]
    for number in range(len(lines))[-_LAST_LINES:]:
        refusal = _REFUSAL.match(lines[number])
        is_quoted = number > 0 and _INTRODUCTION.search(lines[number - 1])
        if refusal and not is_quoted and not any(map(_TEST_RESULT.search, lines[number:])):
            if outage := outage_in_error(" ".join(lines[number:]), now):
                is_certain = refusal["provider"] or (refusal["library"] and not outage.is_permanent)
                return outage._replace(is_certain=bool(is_certain))
            return None
    return None
