"""What each command does, from its key to its write. Loaded at the first one, since dialogs are slow to import."""

from tam.tui.flows import actions, editing, finding, projects
from tam.tui.flows.base import FLOWS

__all__ = ["FLOWS", "actions", "editing", "finding", "projects"]
