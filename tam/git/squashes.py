"""Finds work that a branch took by a squash or a rebase, of which git keeps no record."""

from collections.abc import Iterator
from itertools import islice

from tam.git.history import Commit, commits
from tam.git.merges import has_all_of
from tam.git.repository import Repository

# The newest landed commit of each line of work, so that it can be recognised after its branch is deleted.
LANDED = "refs/tam/landed/"
FOLLOWS = "Tam-Follows: "  # the trailer of a commit that merges the user's branch into a line of work
_COMMITS_SEARCHED = 500
_MERGES_TRIED = 100


def remember_landed(repo: Repository, commit: str) -> None:
    """Keep a ref to a landed commit, in place of those that it descends from."""
    older = set(repo.git.lines("for-each-ref", "--format=%(refname)", "--merged", commit, LANDED)) - {LANDED + commit}
    steps = [f"update {LANDED}{commit} {commit}", *(f"delete {ref}" for ref in older)]
    # Another process may be doing the same, and the next landing puts it right.
    repo.git.run("update-ref", "--stdin", stdin="".join(f"{step}\n" for step in steps).encode(), ok=None)


def merged_commits(repo: Repository, tip: str) -> list[str]:
    """`tip`, and the landed commits that it took by a squash or a rebase. It holds the work of all their ancestors."""
    lines = repo.git.lines("for-each-ref", "--format=%(objectname)", "--no-merged", tip, LANDED)
    return [tip, *filter(None, (find_squashed(repo, line, tip) for line in lines))]


def find_squashed(repo: Repository, line: str, tip: str, since: str | None = None) -> str | None:
    """The newest commit of `line` whose work came into `tip` without its ancestry, after `since` if that is given."""
    search = ("--first-parent", f"--max-count={_COMMITS_SEARCHED}")
    ours = commits(repo, *search, line, f"^{tip}", paths=True)
    if not ours:
        return None
    theirs = commits(repo, *search, tip, f"^{since or ours[-1].id}", paths=True)
    # `git merge --squash` lists what it took in the message that it suggests.
    listed = "".join(each.message for each in theirs if "Squashed commit of the following:" in each.message)
    named = next((index for index, each in enumerate(ours) if f"\ncommit {each.id}\n" in listed), len(ours))
    for work, squash in islice(_likely_pairs(ours[:named], theirs), _MERGES_TRIED):
        if has_all_of(repo, squash.id, work.id) and not any(
            has_all_of(repo, each, work.id) for each in squash.parents[:1]
        ):
            return work.id
    return ours[named].id if named < len(ours) else None


def _likely_pairs(ours: list[Commit], theirs: list[Commit]) -> Iterator[tuple[Commit, Commit]]:
    """Each commit of ours, newest first, with those of theirs that changed the same files."""
    for position, work in enumerate(ours):
        # A merge of their own branch changes nothing that they lack, so the commit before it stands in.
        paths = next((each.paths for each in ours[position:] if f"\n{FOLLOWS}" not in each.message), frozenset())
        yield from ((work, squash) for squash in reversed(theirs) if paths and paths <= squash.paths)
        if position == 0:
            # A rebase, or a squash in which changes cancel out, has only some of the files.
            partial = (each for each in theirs if paths & each.paths and not paths <= each.paths)
            yield from ((work, squash) for squash in islice(partial, 10))
