"""A task's work in git: the branch that someone hands in, and the change that a task makes."""

from contextlib import suppress
from pathlib import Path

from tam.engine.request import Work
from tam.errors import Invalid, NotFound
from tam.git.diffs import Change, find_branch
from tam.git.merges import merge
from tam.git.repository import Repository
from tam.git.screening import held_back_in_history
from tam.service.core.session import Session
from tam.service.queries.attempts import attempts_of
from tam.service.queries.landings import Landing, commit_id, landing_of
from tam.service.queries.prerequisites import branch_before_queue
from tam.store import Tx


def work_on_branch(session: Session, branch: str, *, queued: bool) -> Work:
    """The work on a branch of the caller's repository, as it is now."""
    repo = Repository(session.settings.folder)
    found = find_branch(repo, branch)
    # Looked for now, so that a queue need look again only at the few branches that have any.
    is_held = found.base is None or held_back_in_history(repo, found.commit, [found.base])
    return Work(*found, queued=queued, details={"held": True} if is_held else None)


def change_of(session: Session, task_id: int, since_review: bool = False) -> Change | None:
    """A task's own change and no other's. None if it has no commit, or with `since_review` was not reviewed."""

    def read(tx: Tx) -> tuple[Landing | None, tuple[str, str | None] | None, str | None, list[Landing | None]]:
        task = session.task(tx, task_id)
        landing = landing_of(tx, task_id)
        later = (each for each in attempts_of(tx, task_id) if not landing or each.number > landing.attempt)
        saved = [(commit_id(each.commit_id), each.base) for each in later if each.commit_id]
        branch = None if landing or saved else branch_before_queue(tx, task)
        return landing, saved[-1] if saved else None, branch, [landing_of(tx, each) for each in task.depends_on[:50]]

    landing, saved, old_branch, dependencies = session.read(read)
    if since_review and not (landing and landing.reviewed_commit):
        return None
    if old_branch:
        repo = Repository(session.settings.folder)
        return _change_on_old_branch(repo, old_branch) if repo.tip(old_branch) else None
    if not (work := saved or (landing and (landing.commit_id, landing.base))):
        return None
    commit, base = work
    repo = _repository_with(commit, session.settings.folder, landing)
    if landing and not saved and (landed := landing.landed_commit and repo.resolve(landing.landed_commit)):
        base, commit = repo.resolve(f"{landed}^"), landed
    else:
        stacked_on = [each.commit_id for each in dependencies if each and each.commit_id != commit]
        known = [each for each in (base and commit_id(base), *stacked_on) if each and repo.resolve(each)]
        base = repo.merge_base(commit, *known) if known else repo.resolve(f"{commit}^")
    base = base or repo.git.text("mktree")
    if since_review and landing and landing.reviewed_commit:
        if not repo.resolve(landing.reviewed_commit):
            raise NotFound(f"the commit that was reviewed, {landing.reviewed_commit[:12]}, is not in {repo.root}")
        # What others have landed since is on both sides, so it does not show.
        base = merge(repo, base, landing.reviewed_commit).tree
    return Change(repo.root, base, commit)


def _repository_with(commit: str, folder: Path, landing: Landing | None) -> Repository:
    for candidate in (folder, *([Path(landing.repository)] if landing else ())):
        with suppress(Invalid):
            if (repo := Repository(candidate)).resolve(commit):
                return repo
    where = f"; fetch {landing.branch} from {landing.repository}" if landing else ""
    raise NotFound(f"the task's commit {commit[:12]} is not in this repository{where}")


def _change_on_old_branch(repo: Repository, branch: str) -> Change | None:
    """tam 2 merged the branches of a task's dependencies into its own, so their work is left out."""
    found = find_branch(repo, branch)
    merged = repo.git.lines("for-each-ref", "--format=%(objectname)", "--merged", found.commit, "refs/heads/tam/")
    others = [*filter(None, [found.base]), *set(merged) - {found.commit}]
    own = repo.git.lines("rev-list", "--first-parent", "--no-merges", found.commit, "--not", *others, "--")
    base = own and repo.resolve(f"{own[-1]}^")
    return Change(repo.root, base or found.commit, found.commit)
