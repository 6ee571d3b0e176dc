"""The workspace of a run without worktrees: every agent works in the user's own folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from tam.errors import Invalid
from tam.git.command import GitFailed
from tam.git.edits import Fingerprint, fingerprint
from tam.git.repository import Repository
from tam.runs.commands import Commands, Finished, Stop
from tam.runs.files import own_files
from tam.runs.held_task import HeldTask
from tam.runs.options import RunOptions
from tam.runs.output import Output
from tam.runs.workspace import AttemptFolder, Broken, Checked, Delivery, Result, Work, Workspace, cannot_run
from tam.runs.worktrees.ports import reserved_port
from tam.settings import Settings


class SharedFolder(Workspace):
    def __init__(self, settings: Settings, options: RunOptions, commands: Commands, closing: ExitStack) -> None:
        self._settings = settings
        self._options = options
        self._commands = commands
        self._closing = closing
        self._is_own = own_files(settings)
        self._ports: dict[str, int] = {}  # by worker
        self._last_checks: dict[int | None, Finished] = {}  # by task, if the check differs by task
        self._with_changes: set[int] = set()  # a retry may only have to finish what an earlier attempt changed
        self._repository: Repository | None = None
        with suppress(Invalid):
            self._repository = Repository(settings.folder, commands.env)
        # As with a home folder that is a repository, and ignores everything in it.
        if self._repository and self._repository.subfolder and self._is_ignored(self._repository):
            self._repository = None

    def try_out(self, log: Output) -> None:
        check = self._options.check
        if check is None or self._options.checks_by_task:
            return
        with reserved_port(self._settings.home) as port:
            result = self._run_check(None, log, {"TAM_PORT": str(port)}, None).result
        if result.cannot_run:
            raise Broken(cannot_run(log.masked(check), result))

    @contextmanager
    def open(self, hold: HeldTask, log: Output) -> Iterator[AttemptFolder]:
        before = self._fingerprint()

        def save(_: str) -> Work:
            if before is None or (after := self._fingerprint()) is None:
                return Work(changed=None)
            if after != before:
                self._with_changes.add(hold.task_id)
            return Work(changed=hold.task_id in self._with_changes, progressed=after != before)

        yield AttemptFolder(self._settings.folder, self._env(hold), "", save)

    def check(self, hold: HeldTask, work: Work, log: Output, stop: Stop) -> Checked:
        env = hold.variables(self._commands.database) | self._env(hold)
        return self._run_check(hold.task_id if self._options.checks_by_task else None, log, env, stop)

    def deliver(self, hold: HeldTask, work: Work, result: Result) -> Delivery:
        delivery = hold.deliver(result.summary, result.deliverables, review=result.review)
        self._with_changes.discard(hold.task_id)
        return delivery

    def _run_check(self, key: int | None, log: Output, env: dict[str, str], stop: Stop | None) -> Checked:
        check, folder = self._options.check, self._settings.folder
        assert check
        log.note(f"check: {check}")
        result = self._commands.run(check, folder, log, env=env, timeout=self._options.timeout, stop=stop)
        before = self._last_checks.get(key)
        if not result.stopped:
            self._last_checks[key] = result
        return Checked(result, before)

    def _env(self, hold: HeldTask) -> dict[str, str]:
        if hold.agent not in self._ports:
            self._ports[hold.agent] = self._closing.enter_context(reserved_port(self._settings.home))
        return {"TAM_PORT": str(self._ports[hold.agent])}

    def _fingerprint(self) -> Fingerprint | None:
        try:
            return fingerprint(self._repository.git, self._is_own) if self._repository else None
        except GitFailed:
            return None

    @staticmethod
    def _is_ignored(repository: Repository) -> bool:
        return repository.git.run("check-ignore", "--quiet", "--", repository.subfolder, ok=None).status == 0
