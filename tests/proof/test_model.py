import os

from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tam.table import STATES
from tests.proof.machine import machine_on
from tests.proof.stored import EDGES

GAMES = int(os.environ.get("PROOF_GAMES", "30"))
OBJECTIONS = {
    *("state", "attempt over", "held by another", "not the holder", "waiting", "deadlock", "deleted", "revision"),
    *("not a leader", "not a worker", "review", "unattended", "own submission", "not the submitter"),
    *("stale submission", "unnamed submission"),
}


def test_tam_agrees_with_an_independent_model(board):
    reached = set()
    # A step's meaning depends on the steps before it, so shrinking takes long and gains little.
    options = settings(max_examples=GAMES, stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(machine_on(board, reached), settings=options)
    assert {*STATES, *EDGES, *OBJECTIONS} - reached == set(), "the games left something untried"
