"""Each guard of the engine is broken on purpose, and the comparison with the model must notice."""

from collections import Counter
from random import Random

import pytest

from tam.engine import attempts, deadlock, effects, guards, landings, transition
from tam.rules import RULES, STATES
from tam.service import Session
from tests.proof.machine import Comparison, take_turn


def nothing(*_):
    return None


def any_state(patch):
    for rule in RULES.values():
        patch.setattr(rule, "sources", STATES)


BREAKS = {
    **{name: lambda patch, name=name: patch.setitem(guards.GUARDS, name, nothing) for name in guards.GUARDS},
    "the role check": lambda patch: patch.setattr(effects, "check_role", nothing),
    "the attempt fence": lambda patch: patch.setattr(guards, "_check_attempt", nothing),
    "the limits on a run's agent": lambda patch: patch.setattr(guards, "_check_child", nothing),
    "knowing a run's agent": lambda patch: patch.setattr(attempts, "identified", lambda tx, caller, task: caller),
    "withdrawing unwanted work": lambda patch: patch.setattr(landings, "update_landing", lambda *_, **__: None),
    "settling groups": lambda patch: patch.setattr(transition, "settle_groups", lambda *_: []),
    "a token's project": lambda patch: patch.setattr(Session, "sees", lambda *_: True),
    "the state check": any_state,
    "retry detection": lambda patch: patch.setattr(effects, "is_retry", nothing),
    "the deadlock check": lambda patch: patch.setattr(deadlock, "find_cycle", nothing),
}
# Where the search starts for the guards that few games reach. This only saves time.
FIRST_SEEDS = {
    "attended": 7,
    "leased": 5,
    "not_own_submission": 27,
    "revision": 32,
    "settling groups": 7,
    "submitter": 39,
    "reviewed_fields": 6,
    "reviewed_links": 6,
    "reviewed_replacement": 26,
    "submission_named": 5,
}


def first_difference(board, seed, turns, tried):
    """The turn at which tam and the model part, if they do."""
    game, random = Comparison(board, set(), tried), Random(seed)
    for turn in range(turns):
        try:
            take_turn(game, random, nothing)
        except AssertionError:
            return turn
    return None


@pytest.mark.parametrize("guard", BREAKS)
def test_breaking_a_guard_is_noticed(sqlite_board, guard):
    tried, first = Counter(), FIRST_SEEDS.get(guard, 0)
    with pytest.MonkeyPatch.context() as patch:
        BREAKS[guard](patch)
        for seed in range(first, first + 60):
            tried_before = tried.copy()
            if (turn := first_difference(sqlite_board, seed, 150, tried)) is not None:
                break
    assert turn is not None, "nothing noticed"
    assert first_difference(sqlite_board, seed, turn + 1, tried_before) is None, "it fails with the guard whole too"
