"""Commits what was left in a worktree to its task's branch, or says why not.

What is not committed stays in the worktree, which is then kept for that branch. A refusal is worded for the agent
that gets the worktree next, and reads as well to a person.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from posixpath import basename

from tam.git import screening
from tam.git.checkout import SYMLINK, Entry
from tam.git.command import GitFailed, nul_separated
from tam.git.hooks import run_hook
from tam.git.moving import listed
from tam.git.submodules import submodules
from tam.runs.worktrees.branches import Screened
from tam.runs.worktrees.conflicts import unresolved
from tam.runs.worktrees.history import History, Refused, keep_abandoned_commits, read_history, stash_entries
from tam.runs.worktrees.worktree import Worktree, is_cache
from tam.text import printable

COPIED = "it was copied in from the user's checkout"
REPLACES_IGNORED = "merging it would replace an ignored file or folder in the user's checkout"
IN_SUBMODULE = "a submodule with work that is not committed and pushed"
_HOOK_RUNS = 3


@dataclass
class Saved:
    """What saving came to."""

    commit: str  # the branch's commit, with nothing in it that was not screened
    base: str  # the task's own change is base..commit
    changed: bool = False  # base..commit changes a file, or records a merge that was asked for
    progressed: bool = False  # the branch has moved since the worktree was given out
    refusal: str | None = None  # why some or all of the work is not on the branch
    unresolved: list[str] = field(default_factory=list)
    hook_output: str | None = None
    ignored: list[str] = field(default_factory=list)  # what was made here that no commit will hold
    notes: list[str] = field(default_factory=list)


def save(worktree: Worktree, message: str, tip: str, hook: Path | None, env: Mapping[str, str]) -> Saved:
    """Save a worktree's work. The caller has its lock, and no agent is running in it. `env` is for the hook."""
    return _Saving(worktree, tip, hook, env).save(message)


class _Saving:
    def __init__(self, worktree: Worktree, tip: str, hook: Path | None, env: Mapping[str, str]) -> None:
        self._worktree, self._repository = worktree, worktree.repository
        self._tip, self._hook, self._env = tip, hook, env
        usage = worktree.usage
        assert usage.branch
        self._branch = usage.branch
        self._start = usage.start or self._repository.tip(self._branch) or usage.head or tip
        self._saved = Saved(self._start, tip)
        self._entries: list[Entry] = []
        self._follows_tip = False

    def save(self, message: str) -> Saved:
        saved, repository, before = self._saved, self._repository, self._worktree.usage
        self._worktree.record(replace(before, kept=True, leftovers=None))
        try:
            self._commit(message)
        except (Refused, GitFailed) as error:
            saved.refusal = error.message
        except OSError as error:
            saved.refusal = f"The work cannot be read: {error}"
        if saved.refusal:
            saved.refusal += f"\nThe files are kept in {self._worktree.path}."
        if not self._follows_tip:
            saved.base = repository.merge_base(saved.commit, self._tip) or self._tip
        saved.progressed = saved.commit != (before.head or self._start)
        saved.changed = saved.commit != saved.base and (
            repository.tree(saved.base) != repository.tree(saved.commit)
            or any(
                repository.is_ancestor(each, saved.commit) and not repository.is_ancestor(each, saved.base)
                for each in before.merged
            )
        )
        is_plain = not saved.refusal and all((entry.tag, entry.mode) == ("H", SYMLINK) for entry in self._entries)
        usage = replace(self._worktree.usage, kept=bool(saved.refusal), head=saved.commit)
        self._worktree.record(replace(usage, leftovers=saved.ignored if is_plain else None))
        return saved

    def _commit(self, message: str) -> None:
        worktree, saved = self._worktree, self._saved
        if not worktree.exists():
            raise Refused("The worktree was deleted, with any work that was not committed.")
        if moved := worktree.repair():
            saved.notes.append(f"The worktree's .git had been replaced by another repository, which is now {moved}.")
        if worktree.is_superseded:
            self._use_spare_branch()
        checkout = worktree.checkout
        if worktree.usage.running:
            for submodule in submodules(checkout):
                submodule.remove_locks()
        with ThreadPoolExecutor(1) as thread:
            untracked = thread.submit(checkout.untracked)  # slow in a large repository, and needs none of the rest
            history = read_history(worktree, self._branch, self._start, self._tip)
            if branches := keep_abandoned_commits(worktree, self._branch, history):
                saved.notes.append(f"The agent left commits on {listed(branches)}, which are no part of this work.")
            self._entries = checkout.unusual_entries()
        saved.unresolved = unresolved(checkout, self._entries)
        if saved.unresolved:
            raise Refused(f"Conflicts are not resolved in: {listed(saved.unresolved)}. Edit each, and `git add` it.")
        checkout.reveal(self._entries)

        # From here the agent's commits are staged changes, so the hook sees them and a refusal leaves none behind.
        old = history.heads[0] if history.is_on_branch else self._repository.tip(self._branch)
        self._move_branch(old, history.parents[0], merging=history.parents[1:])
        if not history.is_on_branch:
            checkout.attach(self._branch)
        tree, held = self._stage(history, untracked.result())
        if self._hook and tree != self._repository.tree(history.parents[0]):
            tree, held = self._pass_hook(self._hook, history, tree, held)
        self._move_branch(history.parents[0], history.commit(tree, message), merging=[])
        self._follows_tip = self._tip in history.parents

        problems = [self._held_back(held)] if held else []
        for entry in set(stash_entries(self._repository, self._branch)).difference(worktree.usage.stashes):
            problems.append(f"Work was left in the stash. Bring it back with `git stash apply {entry[:12]}`.")
        saved.refusal = "\n".join(problems) or None

    def _use_spare_branch(self) -> None:
        spare = f"{self._branch}-unsaved-{self._worktree.path.name}"
        while self._repository.tip(spare):
            spare += "+"
        self._repository.move_branch(spare, self._worktree.checkout.head() or self._start, None)
        self._worktree.rename_branch(spare)
        self._saved.notes.append(f"A later attempt has {self._branch}, so this attempt's work is on {spare}.")
        self._branch = spare

    def _move_branch(self, old: str | None, commit: str, merging: Sequence[str]) -> None:
        """Point the branch at a commit, leaving the files alone."""
        worktree = self._worktree
        if old != commit:
            self._repository.move_branch(self._branch, commit, old)
        worktree.checkout.set_merge_heads(merging)
        self._saved.commit = commit
        if worktree.usage.start:
            Screened(self._repository, self._branch).forget()
            worktree.record(replace(worktree.usage, start=None))

    def _stage(self, history: History, untracked: list[str] | None = None) -> tuple[str, dict[str, str]]:
        """Stage all that may be committed. Returns its tree, and what is held back and why."""
        worktree, checkout = self._worktree, self._worktree.checkout
        copies = set(worktree.prepared.copies)
        deleted, edited = checkout.stage_deletions()
        if untracked is None or deleted:  # a folder that took a file's place shows only now
            untracked = checkout.untracked()
        new = worktree.new_files(untracked)
        # A file that may only have moved is screened once it is staged, when that is known.
        gone = set(map(basename, deleted))
        held = screening.screen_new_files(checkout.git, [path for path in new if basename(path) not in gone])
        held |= {path: COPIED for path in new if path in copies}
        checkout.stage(edited + [path for path in new if path.rstrip("/") not in held])
        made = set(untracked).difference(worktree.prepared.entries, new)
        self._saved.ignored = checkout.ignored(made, worktree.excludes)

        tree = checkout.write_tree()
        changes = screening.changes(checkout.git, tree, history.trusted)
        prepared = [change.path for change in changes if change.is_new and worktree.is_from_preparing(change.path)]
        staged = screening.held_back(self._repository.git, tree, history.trusted, changes)
        staged = dict.fromkeys(self._replacing_ignored(changes), REPLACES_IGNORED) | staged
        staged |= {change.path: COPIED for change in changes if change.is_new and change.path in copies}
        staged = dict.fromkeys(worktree.submodules_with_work(self._entries), IN_SUBMODULE) | staged
        if prepared:
            self._saved.notes.append(f"Left out, as --copy or --setup made it: {listed(prepared)}.")
        held |= {path: why for path, why in staged.items() if path not in prepared}
        # Git commits the files of a tracked folder that has become a repository, but that would outlive the task.
        folders = {folder for change in changes for folder in PurePosixPath(change.path).parents[:-1]}
        nested = {f"{each}/.git" for each in folders if (worktree.path / each / ".git").exists()}
        held |= dict.fromkeys(nested.difference(worktree.prepared.entries), screening.NESTED)

        marked = [path for path, why in held.items() if why == screening.MARKERS]
        caches = [change.path for change in changes if change.is_new and is_cache(change.path)]
        left_out = [path for path in (*staged, *prepared, *caches) if path not in marked]
        checkout.unstage(left_out, history.parents[0])
        if marked:
            # To commit the rest would record a merge with one side picked.
            self._saved.unresolved = marked
            raise Refused(self._held_back(held))
        return (checkout.write_tree() if left_out else tree), held

    def _replacing_ignored(self, changes: Sequence[screening.Change]) -> list[str]:
        """The new files whose paths the user has ignored files at. `git merge` overwrites those without a word."""
        repository = self._repository
        paths = [f"./{each.path}" for each in changes if each.is_new and os.path.lexists(repository.root / each.path)]
        # tam updates a target that is checked out, and waits until they are out of the way.
        if not paths or self._worktree.usage.target in (None, repository.current_branch()):
            return []
        # Git fails on a path in a submodule or beyond a link, where a merge overwrites nothing.
        ignored = repository.git.run("check-ignore", "-z", "--stdin", stdin=nul_separated(paths), ok=None)
        return [path.removeprefix("./") for path in ignored.fields]

    def _pass_hook(self, hook: Path, history: History, tree: str, held: dict[str, str]) -> tuple[str, dict[str, str]]:
        """Run the hook, and again if it refused but changed files, as a formatter does."""
        for _ in range(_HOOK_RUNS):
            output = run_hook(hook, self._worktree.checkout, self._env)
            before, (tree, held) = tree, self._stage(history)
            if output is None:
                return tree, held
            if tree == before:
                break
        self._saved.hook_output = output
        refusal = f"The pre-commit hook refused the commit:\n{printable(output or '')}"
        raise Refused(f"{self._held_back(held)}\n{refusal}" if held else refusal)

    def _held_back(self, held: Mapping[str, str]) -> str:
        reasons = dict.fromkeys(held.values())
        lines = [f"- {listed([path for path in held if held[path] == why])}: {why}" for why in reasons]
        return "\n".join(["Held back from the commit:", *lines, "Mend, delete or ignore each, or ask a person."])
