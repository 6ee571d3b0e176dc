"""The indexes of the tables in this package's `__init__`. Only making or examining a board needs them."""

from tam.store.models import (
    CLOSED,
    IDLE_GROUP,
    IN_HISTORY,
    KEYED,
    LEASED,
    LIVE,
    OF_OTHER_SUBJECT,
    PICK_ORDER,
    QUEUED,
    RESERVED,
    TELLING,
    UNDER_WAY,
    WAITS_ON_CANCELLED,
    Event,
    Link,
    Task,
)
from tam.store.models.base import index

index("task_by_age", Task.project_id, Task.created, Task.id, where=LIVE)
index("task_queued", Task.project_id, *PICK_ORDER, where=QUEUED)
index("task_under_way", Task.project_id, Task.state, Task.since, Task.id, where=UNDER_WAY)
index("task_closed", Task.project_id, Task.since, Task.id, where=CLOSED)
index("task_by_lapse", Task.project_id, Task.lease_expires_at, Task.id, where=LEASED)
index("task_reserved", Task.project_id, Task.since, where=RESERVED)
index("task_stranded", Task.project_id, Task.stranded_since, Task.id, where=WAITS_ON_CANCELLED)
index("task_idle_group", Task.project_id, Task.since, where=IDLE_GROUP)
index("task_children", Task.parent_id, Task.id, where=Task.parent_id.is_null(False))
index("task_origin", Task.project_id, Task.origin, where=Task.origin.is_null(False))
index("task_key", Task.project_id, Task.idempotency_key, where=KEYED, unique=True)
index("link_dependents", Link.on_id, Link.task_id)
index("event_of_task", Event.task_id, Event.id)
index("event_of_kind", Event.task_id, Event.event, Event.id, where=TELLING)
index("event_of_project", Event.project_id, Event.id)
index("event_of_subject", Event.subject, Event.subject_id, Event.id, where=OF_OTHER_SUBJECT)
index("entry_of_task", Event.task_id, Event.id, where=IN_HISTORY)
index("entry_of_project", Event.project_id, Event.id, where=IN_HISTORY)
