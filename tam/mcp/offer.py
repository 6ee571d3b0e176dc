"""What a stdio server tells its client: the instructions and the tools that suit its role, in a run or outside one."""

from contextlib import suppress

from tam.errors import TamError
from tam.mcp.context import Context
from tam.rules import RIGHTS_OF_ROLE, Rights
from tam.tools.definitions import Definition, instructions, tool_list

_OF_STDIO = (
    "Omit project, agent and attempt: the server knows them. Give agent only when several agents share this server. "
    "Omit lease_seconds and the server renews your lease."
)
_IN_A_RUN = (
    "tam is this project's task board, and a run started you for task {}. Leave notes with tam_task_progress; its "
    "reply has people's comments. Lost your context? Call tam_brief. Omit project, agent and attempt: the server "
    "knows them."
)
# The run takes the task and keeps its lease. These can still be called, but no model pays to read of them.
_NO_USE_IN_A_RUN = {"tam_events", "tam_project_list", "tam_status"}
_NO_USE_IN_A_RUN |= {f"tam_task_{verb}" for verb in ("claim", "ack", "heartbeat", "next", "update")}


def tools_for(context: Context) -> list[Definition]:
    rights, task_id = _rights_and_task(context)
    return [tool for tool in tool_list(rights) if not (task_id and tool["name"] in _NO_USE_IN_A_RUN)]


def instructions_for(context: Context) -> str:
    rights, task_id = _rights_and_task(context)
    return _IN_A_RUN.format(task_id) if task_id else instructions(rights, _OF_STDIO)


def _rights_and_task(context: Context) -> tuple[Rights, int | None]:
    """The server's rights, and the task for which a run started it, by the last settings that loaded."""
    with suppress(TamError):
        context.current()
    if (settings := context.settings) is None:
        return "worker", None
    return RIGHTS_OF_ROLE[settings.role or "worker"], settings.attempt_task if settings.attempt else None
