"""Telling a provider's refusal from a task whose own software ends with such words. Pure: the caller gives the time."""

from tam.runs.clients import Outage

_SOON_SECONDS = 60
_LONGEST_LIMIT_SECONDS = 25 * 3_600  # a daily quota has been reset by then


class Doubts:
    """Follows the limits that are not certain."""

    def __init__(self) -> None:
        self.singled_out: set[int] = set()  # another task went well soon after each of these met one
        self._met: dict[int, float] = {}  # when each task last did, since an attempt went well
        self._began = 0.0

    def met(self, task_id: int, now: float) -> None:
        if not self._met:
            self._began = now
        self._met[task_id] = now

    def went_well(self, task_id: int, started: float) -> None:
        self.singled_out |= {each for each, moment in self._met.items() if 0 <= started - moment <= _SOON_SECONDS}
        self._met = {each: moment for each, moment in self._met.items() if moment > started}
        self.forget(task_id)

    def forget(self, task_id: int) -> None:
        self.singled_out.discard(task_id)
        self._met.pop(task_id, None)

    @property
    def are_the_tasks_own(self) -> bool:
        """Whether only tasks that were singled out meet them. A provider's limit would meet any."""
        return self._met.keys() <= self.singled_out

    def have_outlasted_any_limit(self, now: float) -> bool:
        return now - self._began >= _LONGEST_LIMIT_SECONDS


class KeyDoubts:
    """Follows the words of a bad key, or of no credit, that are not certain. A key that is bad is bad for any task."""

    def __init__(self) -> None:
        self.held: dict[int, Outage] = {}  # these tasks wait until another has shown whose words they were
        self._own: set[int] = set()
        self._met: dict[int, float] = {}

    def is_tasks_own(self, task_id: int, outage: Outage, ended: float, *, has_worked: bool) -> bool:
        """Take an agent that ended with such words. Unless they seem to be its task's, that task is now held."""
        # Changed files are believed only once, since some programs write a log even when they are refused.
        is_first = self._met.keys() <= self._own
        self._met[task_id] = ended
        if (has_worked and is_first) or task_id in self._own:
            return True
        self.held[task_id] = outage
        return False

    def key_worked(self, ended: float) -> None:
        """An agent that ended then has worked."""
        self._own |= {task_id for task_id, moment in self._met.items() if moment < ended}
        self.held = {task_id: outage for task_id, outage in self.held.items() if task_id not in self._own}
