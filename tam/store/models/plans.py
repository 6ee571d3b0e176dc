"""The keys by which a plan or an import knows its tasks again."""

from peewee import CompositeKey, TextField

from tam.store.models.base import Json, Reference, Table, default, index


class PlanKey(Table):
    """The task that a plan's key stands for, and the links that the plan has asked for so far."""

    project_id = Reference("project")
    plan = TextField()
    key = TextField()
    task_id = Reference("task")
    links = Json(constraints=default("{}"))

    class Meta:
        table_name = "plan_key"
        primary_key = CompositeKey("project_id", "plan", "key")


index("key_of_task", PlanKey.task_id)  # or each insert scans plan_key while a deferred key is unmet
