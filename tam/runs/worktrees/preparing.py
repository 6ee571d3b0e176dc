"""Brings a worktree to a commit, with what `--copy` and `--setup` put there and nothing else."""

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tam.errors import TamError
from tam.git.checkout import GITLINK, remove
from tam.git.command import GitFailed, GitInterrupted
from tam.git.repository import Repository
from tam.git.submodules import submodules, update_submodules
from tam.runs.commands import Commands, Finished
from tam.runs.output import Output
from tam.runs.worktrees.copying import Copies
from tam.runs.worktrees.editable import ImportFinder
from tam.runs.worktrees.reads import TOP, Reads, copied, folders_of
from tam.runs.worktrees.records import Prepared, Usage
from tam.runs.worktrees.restoring import keep_spare, restore, signatures
from tam.runs.worktrees.worktree import CHECK, Worktree

SETUP_SECONDS = 3600.0
# The files that say what a project depends on.
_MANIFEST = re.compile(
    r"""(?:
        [^/]*[.-]lock(?:b|file|\.json|\.ya?ml|\.toml)? | pylock\.[^/]*toml
      | package\.json | npm-shrinkwrap\.json | pnpm-workspace\.yaml | deno\.jsonc? | \.npmrc | \.nvmrc | \.yarnrc\.yml
      | pyproject\.toml | setup\.(?:py|cfg) | Pipfile | environment\.ya?ml | \.python-version
      | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | Cargo\.toml | rust-toolchain(?:\.toml)?
      | go\.(?:mod|sum|work)
      | Gemfile | [^/]+\.gemspec | composer\.json | mix\.exs | pubspec\.yaml | Package\.(?:swift|resolved) | Podfile
      | pom\.xml | [^/]+\.gradle(?:\.kts)? | libs\.versions\.toml | [^/]+\.(?:cs|fs)proj | Directory\.Packages\.props
      | CMakeLists\.txt | meson\.build | conanfile\.(?:txt|py) | vcpkg\.json | (?:GNUm|M|m)akefile | [Jj]ustfile
      | \.tool-versions | \.?mise\.toml | flake\.nix | uv\.toml | [^/]+\.(?:patch|prisma)
    )""",
    re.VERBOSE,
)
# An install reads these to describe the package, which is no sign that it builds the files beside them.
_PACKAGE_NOTES = re.compile(r"README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE|HISTORY|MANIFEST\.in|\.git|\.\w+ignore")
_VERSION_FILE = re.compile(r"__(?:init|about)__\.py|_*version_*\.py|VERSION")
# Python's build plug-ins that take the version from git.
_VERSION_FROM_GIT = re.compile(rb"setuptools[-_]scm|hatch-vcs|versioneer|versioningit|dynamic-versioning")


@dataclass(frozen=True)
class Preparation:
    """The options of a run that bear on its worktrees."""

    copy: tuple[str, ...] = ()
    setup: str | None = None
    check: str | None = None  # only read, to find the Python that it uses
    hooks: bool = True


class SetupFailed(TamError):
    """The `--setup` command did not pass."""

    def __init__(self, finished: Finished) -> None:
        super().__init__(f"the set-up {finished.words}" + f":\n{finished.output}" * bool(finished.output))
        self.finished = finished


class Preparer:
    def __init__(self, repository: Repository, home: Path, preparation: Preparation, commands: Commands) -> None:
        self._repository = repository
        self._preparation = preparation
        self._commands = commands
        self._copies = Copies(repository, preparation.copy, home)
        self._imports = ImportFinder(repository.root, preparation.check or "", commands.env, bool(preparation.setup))
        words = re.split(r"""[\s;&|<>()='"]+""", preparation.setup or "")
        self._named = {posixpath.normpath(repository.subfolder + word) for word in words}
        self._may_hide = True

    def prepare(
        self, worktree: Worktree, commit: str, env: Mapping[str, str], log: Output, as_saved: Usage | None = None
    ) -> None:
        """Discard all that is in the worktree but a set-up that still holds, and check the commit out."""
        if as_saved and _switch(worktree, as_saved, commit):
            untracked = _untracked(worktree) if worktree.prepared.entries else set()
        else:
            untracked = _reset(worktree, commit)
        before, files = worktree.prepared, self._copies.untracked_in(worktree.checkout)
        options = (self._preparation.setup, self._preparation.check, self._repository.subfolder)
        inputs = hashlib.sha256(ascii((options, self._copies.digest(files))).encode()).hexdigest()
        is_current = (
            before.inputs == inputs
            and untracked.issuperset(before.entries)
            and not self._outdates_set_up(before, commit)
        )
        still_holds = is_current and restore(worktree.path, before.entries, before.files, worktree.spare)
        if not still_holds:
            worktree.record_prepared(Prepared())
            remove(worktree.spare)
        for entry in untracked.difference(worktree.prepared.entries):
            remove(worktree.path / entry)
        if not still_holds:
            self._copies.copy(files, worktree.path)
            new = Prepared(inputs, commit, copies=files, needs_spare=is_current or before.needs_spare)
            # A tool with a cache of its own may not read again what it has read before.
            new.sources = before.sources if before.inputs == inputs else []
            self._set_up(worktree, commit, new, env, log)

    def _set_up(self, worktree: Worktree, commit: str, new: Prepared, env: Mapping[str, str], log: Output) -> None:
        setup, folder, git = self._preparation.setup, working_folder(worktree), worktree.checkout.git
        tracked, read = git.fields("ls-files", "-z"), set[str]()
        if setup:
            log.note(f"set-up: {setup}")
            hidden = self._hide_from_git(worktree, tracked)
            reads = Reads(worktree.path, tracked)
            finished = self._commands.run(setup, folder, log, env=env, timeout=SETUP_SECONDS)
            read = reads.found()
            if hidden and not finished.stopped and hidden != dict(signatures(worktree.path, hidden)):
                self._may_hide = False  # git would not have told it of its own change
                self.prepare(worktree, commit, env, log)
                return
            if not finished.passed:
                raise SetupFailed(finished)
            # An agent may do with an old build, but a check must not.
            new.uses_every_file = not reads.leave_a_trace and worktree.path.name.startswith(CHECK)
            git.run("update-index", "-q", "--really-refresh", ok=None)  # or git would write every file anew
            # What it did to tracked files, such as a lock file, is not the task's work, nor part of the commit.
            check_out(worktree, commit)
        if any(path.endswith(".py") for path in tracked):
            new.python_path, has_installed_copy = self._imports.find(worktree.path, folder)
            new.uses_every_file |= has_installed_copy
        if setup or new.copies:
            # Python tells a changed source file only by its size and the second in which it was written.
            new.entries = sorted(entry for entry in _untracked(worktree) if not entry.endswith("__pycache__/"))
            new.files = dict(signatures(worktree.path, new.entries))
            if new.needs_spare:
                keep_spare(worktree.path, new.files, worktree.spare)
        if setup:
            read |= copied(worktree.path, tracked, new.files.keys() - new.copies)
            new.sources = sorted({*new.sources, *(path for path in read if not self._is_input(path))})
        worktree.record_prepared(new)

    def _hide_from_git(self, worktree: Worktree, tracked: list[str]) -> dict[str, str]:
        """Keep git from reading every file, if the install will ask it for a version. Returns their signatures."""
        root = worktree.path
        manifests = (root / path for path in tracked if path.endswith(("pyproject.toml", "setup.py", "setup.cfg")))
        if not (self._may_hide and any(m.is_file() and _VERSION_FROM_GIT.search(m.read_bytes()) for m in manifests)):
            return {}
        files = [path for path in tracked if not self._is_input(path) and (root / path).is_file()]
        worktree.checkout.hide(files)
        return dict(signatures(root, files))

    def _is_input(self, path: str) -> bool:
        """Whether the set-up depends on a path by its name alone: it is a manifest, or the command names it."""
        return (
            path in self._named or bool(_MANIFEST.fullmatch(posixpath.basename(path))) or "/requirements/" in f"/{path}"
        )

    def _outdates_set_up(self, prepared: Prepared, commit: str) -> bool:
        """Whether a commit differs from the set-up's in a submodule, or in what the set-up read or would now read."""
        if not self._preparation.setup or not prepared.commit or prepared.commit == commit:
            return False
        sources, git = set(prepared.sources), self._repository.git
        built = {path for path in sources if not (path.endswith("/") or _is_note(path) or _holds_version(path))}
        folders = git.fields("ls-tree", "-r", "-d", "-z", "--name-only", prepared.commit) if built else []
        known = {f"{folder}/" for folder in folders}
        built_under, kinds = folders_of(built), {posixpath.splitext(path)[1] for path in built}
        is_only_linked = bool(prepared.python_path) and not built  # an editable install

        def would_be_read(new: str) -> bool:
            """It shows in the nearest folder that was there. Many tools list folders that they take nothing from."""
            folder = max(folders_of([new]) & known, key=len, default=TOP)
            return folder in sources and (folder in built_under or posixpath.splitext(new)[1] in kinds)

        options = ("-r", "-z", "--ignore-submodules=none")
        differing = git.run("diff-tree", *options, prepared.commit, commit, "--", ok=None)
        return bool(differing.status) or any(
            prepared.uses_every_file
            or self._is_input(path)
            or (path in sources and not (is_only_linked and _is_note(path) and facts.endswith("M")))
            or GITLINK in facts.lstrip(":").split()
            or (facts.endswith("A") and would_be_read(path))
            for facts, path in zip(differing.fields[::2], differing.fields[1::2], strict=True)
        )


def check_out(worktree: Worktree, commit: str) -> None:
    """Make a worktree's tracked files those of a commit, whatever state git was left in there."""
    is_reused = worktree.exists() and (worktree.path / ".git").is_file() and not worktree.checkout.unfinished()
    if is_reused:
        worktree.checkout.remove_locks()
        worktree.checkout.reveal(worktree.checkout.unusual_entries(), absent_too=True)
    else:
        worktree.create(commit)
    attributes = _attributes(worktree)
    worktree.checkout.reset(commit)
    if is_reused and _attributes(worktree) != attributes:
        # Git leaves the files that it has already written with the line ends and filters of that time.
        (worktree.checkout.git_dir / "index").unlink()
        worktree.checkout.reset(commit)
    update_submodules(worktree.checkout, worktree.repository.root)


def working_folder(worktree: Worktree) -> Path:
    """The worktree's counterpart of the folder that the user is in."""
    folder = worktree.path / worktree.repository.subfolder
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _reset(worktree: Worktree, commit: str) -> set[str]:
    """Check a commit out, in a new folder if the last user has damaged this one. Returns what is untracked."""
    was_there = worktree.exists()
    try:
        check_out(worktree, commit)
        return _untracked(worktree)
    except (GitFailed, OSError) as error:
        if isinstance(error, GitInterrupted) or not was_there:
            raise
    worktree.create(commit)
    check_out(worktree, commit)
    return set()


def _switch(worktree: Worktree, saved: Usage, commit: str) -> bool:
    """Go from saved work to a commit, touching only the files that differ. False if that cannot be done."""
    if not (saved.head and saved.leftovers is not None and worktree.exists()):
        return False
    for path in saved.leftovers:
        remove(worktree.path / path)
    return worktree.checkout.switch(saved.head, commit) and not (worktree.path / ".gitmodules").exists()


def _attributes(worktree: Worktree) -> bytes:
    file = worktree.path / ".gitattributes"
    return file.read_bytes() if file.is_file() else b""


def _is_note(path: str) -> bool:
    return bool(_PACKAGE_NOTES.match(posixpath.basename(path)))


def _holds_version(path: str) -> bool:
    return bool(_VERSION_FILE.fullmatch(posixpath.basename(path)))


def _untracked(worktree: Worktree) -> set[str]:
    """All that is in a worktree and in no commit. A folder with nothing tracked is one entry, ending in `/`.

    On its way it undoes each `chmod` of the rest, since git sees to nothing but a file's executable bit.
    """
    found, links = set(worktree.checkout.untracked()), {".git"}
    for submodule in submodules(worktree.checkout):
        prefix = submodule.path.relative_to(worktree.path).as_posix()
        found.update(f"{prefix}/{entry}" for entry in submodule.untracked())
        links.add(f"{prefix}/.git")
    # Git lists no socket, no pipe, and no `.git` in a tracked folder.
    folders, plain = [""], stat.S_IMODE(worktree.excludes.stat().st_mode)  # as of any new file
    while folders:
        with os.scandir(f"{worktree.path}/{(folder := folders.pop())}") as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                path = folder + entry.name + "/" * is_folder
                if entry.name == ".git" or not (is_folder or entry.is_file() or entry.is_symlink()):
                    found.add(folder + entry.name)
                elif path not in found and not entry.is_symlink():
                    _reset_mode(entry, plain)
                    folders += [path] * is_folder
    return found - links


def _reset_mode(entry: os.DirEntry[str], plain: int) -> None:
    mode = entry.stat().st_mode
    wanted = plain | (plain & 0o444) >> 2 if stat.S_ISDIR(mode) or mode & stat.S_IXUSR else plain
    if mode & 0o777 != wanted:
        with suppress(OSError):  # some file systems have no modes
            os.chmod(entry, wanted)
