"""Tasks in each state, reached through the product."""


def task_in(board, state, *, holder="ada", review=False):
    """A new task in `state`. `holder` holds it, or held it last."""
    task = board.add(review=review)
    worker = board.agent(holder)
    if state in ("prepared", "assigned"):
        board.human("task.delegate", id=task, to=holder if state == "assigned" else None)
    elif state == "cancelled":
        board.human("task.cancel", id=task, reason="Not needed")
    elif state != "planned":
        worker("task.claim", id=task)
    if result := {
        "submitted": "SUCCESS",
        "completed": "SUCCESS",
        "revision": "REVISION_NEEDED",
        "blocked": "BLOCKED",
    }.get(state):
        worker("task.submit", id=task, summary="First try", result=result)
        if state != "submitted":
            board.human("task.accept", id=task)
    assert board.task(task)["state"] == state
    return task
