"""A dialog of fields, which stays open with what was typed until its write goes through."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, TextArea

from tam.errors import TamError
from tam.text import clip, one_line, printable
from tam.tui.canvas import Canvas
from tam.tui.chrome import hint
from tam.tui.dialogs.base import BACK, Dialog, Text, key
from tam.tui.dialogs.editor import edited
from tam.tui.lines import BLANK, Line, first_that_fits, wrap

Values = dict[str, str]


class Field(NamedTuple):
    name: str
    value: str = ""
    help: str = ""
    rows: int = 1  # more than one takes line breaks
    choices: Sequence[str] = ()

    @property
    def shown(self) -> str:
        return printable(self.value) if self.rows > 1 else one_line(self.value)


class Choice(Canvas, can_focus=True):
    DEFAULT_CSS = "Choice { height: 1; width: 1fr; }"
    ground = "on:panel"

    def __init__(self, choices: Sequence[str], value: str) -> None:
        super().__init__()
        self.choices, self.value = list(choices), value if value in choices else choices[0]

    def draw(self, width: int, height: int) -> list[Line]:
        chosen = "bold base on:accent" if self.app.focused is self else "bold accent"
        spans = tuple(
            (f"‹{choice}›", chosen) if choice == self.value else (f" {choice} ", f"muted @{choice}")
            for choice in self.choices
        )
        return [first_that_fits(width, spans, ((f"‹{self.value}›", chosen),))]

    def on_key(self, event: events.Key) -> None:
        step = {"left": -1, "h": -1, "right": 1, "l": 1, "space": 1}.get(event.key)
        typed = [choice for choice in self.choices if choice[0].lower() == event.key]
        if step or typed:
            self.value = self.choices[(self.choices.index(self.value) + step) % len(self.choices)] if step else typed[0]
            self.repaint()

    def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        event.stop()
        self.value = event.target
        self.repaint()

    def on_focus(self) -> None:
        self.repaint()

    def on_blur(self) -> None:
        self.repaint()


class Form(Dialog):
    """`submit` runs on the writer's thread. A field that was not touched reaches it exactly as it was given."""

    AUTO_FOCUS = "Input, TextArea, Choice"
    DEFAULT_CSS = """
    Form #fields { height: auto; scrollbar-size-vertical: 1; }
    Form Horizontal { height: auto; }
    Form.-roomy Horizontal { margin-top: 1; }
    Form Label { width: 13; color: $text-muted; }
    Form Horizontal:focus-within Label { color: $primary; text-style: bold; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key(BACK, "leave"),
        key("enter", "enter"),
        key("ctrl+s", "submit"),
        key("tab", "step(1)"),
        key("shift+tab", "step(-1)"),
        key("ctrl+j,shift+enter", "new_line"),
        key("ctrl+g", "editor"),
    ]

    def __init__(
        self,
        heading: str,
        about: str,
        fields: Sequence[Field],
        submit: Callable[[Values], Any],
        done: Callable[[Any], None],
        verb: str = "save",
    ) -> None:
        super().__init__(heading)
        self.about, self.fields, self.verb = about, fields, verb
        self._submit, self._done = submit, done
        self.inputs = {field.name: _input_for(field) for field in fields}
        self._long = next((field.name for field in fields if field.rows > 1), None)
        self._discarding = False

    def parts(self) -> ComposeResult:
        tall = self.app.size.height
        self.set_class(tall >= 30 or (len(self.fields) < 4 and tall >= 20), "-roomy")
        with VerticalScroll(id="fields", can_focus=False):
            if self.about:
                yield Text(self._about)
            for field in self.fields:
                with Horizontal():
                    yield Label(field.name.replace("_", " ").capitalize())
                    yield self.inputs[field.name]

    def _about(self, width: int) -> list[Line]:
        subject, _, rest = self.about.partition("\n")
        gap = [BLANK] * self.has_class("-roomy")
        return [*gap, *wrap(subject, width, "bold", 3), *(wrap(rest, width, "muted", 4) if rest else [])]

    def on_mount(self) -> None:
        self.on_resize()
        self.set_focus(next(iter(self.inputs.values()), None))

    def on_resize(self) -> None:
        for fields in self.query("#fields"):
            fields.styles.max_height = max(1, self.app.size.height - 3 - len(self._foot(72)))

    def show_error(self, words: str) -> None:
        super().show_error(words)
        self.on_resize()

    def suggest(self, name: str, names: Sequence[str]) -> None:
        """The right arrow completes one of them."""
        field, names = self.inputs[name], [one_line(each) for each in names]
        if isinstance(field, Input) and names:
            field.suggester = SuggestFromList(names)
            field.placeholder = f"{clip(', '.join(names[:4]), 34)}; or empty for anyone"

    def on_descendant_focus(self) -> None:
        self.foot.repaint()

    @property
    def _enter_breaks_line(self) -> bool:
        return self.focused is not None and self.focused is self.inputs.get("description")

    def hints(self) -> list[Line]:
        return [
            hint("^s" if self._enter_breaks_line else "enter", self.verb, "submit"),
            hint("esc", "back", "leave"),
            hint("tab", "next field", "step(1)") if len(self.fields) > 1 else BLANK,
            hint("^g", "$EDITOR", "editor") if self._long else BLANK,
            hint("^j", "new line", "new_line") if isinstance(self.focused, TextArea) else BLANK,
        ]

    @property
    def values(self) -> Values:
        typed = {
            name: field.text if isinstance(field, TextArea) else field.value for name, field in self.inputs.items()
        }
        return {
            field.name: field.value if typed[field.name] == field.shown else typed[field.name] for field in self.fields
        }

    async def action_enter(self) -> None:
        if self._enter_breaks_line:
            raise SkipAction
        await self.action_submit()

    async def action_submit(self) -> None:
        await self.caught_up()
        values, self._discarding = self.values, False
        await self.save(lambda: self._submit(values), self._done)

    async def action_leave(self) -> None:
        """Long text is not thrown away by one stray key."""
        await self.caught_up()
        values = self.values
        typed = any(field.rows > 1 and values[field.name] != field.value for field in self.fields)
        if typed and not self._discarding:
            self._discarding = True
            self.show_error("This is not saved. Press esc again to discard it.")
        else:
            self.action_close()

    async def action_step(self, step: int) -> None:
        await self.caught_up()
        (self.focus_next if step > 0 else self.focus_previous)()

    async def action_new_line(self) -> None:
        await self.caught_up()
        if isinstance(self.focused, TextArea):
            self.focused.insert("\n")

    async def action_editor(self, then_submit: bool = False) -> None:
        """A title, if there is one, is the file's first line."""
        await self.caught_up()
        body, title, values = self.inputs.get(self._long or ""), self.inputs.get("title"), self.values
        if not isinstance(body, TextArea):
            return
        before = f"{one_line(values['title'])}\n\n{body.text}" if title else body.text
        try:
            text = edited(self.app, before)
        except TamError as error:
            self.show_error(error.message)
            return
        if text.rstrip("\n") != before.rstrip("\n"):  # editors add a last line break
            if isinstance(title, Input):
                first, _, text = text.lstrip("\n").partition("\n")
                title.value, text = one_line(first), text.removeprefix("\n")
            if text.rstrip("\n") != body.text.rstrip("\n"):
                body.text = printable(text.rstrip("\n"))
        if then_submit:
            await self.action_submit()


def _input_for(field: Field) -> Input | TextArea | Choice:
    if field.choices:
        return Choice(field.choices, field.value)
    if field.rows > 1:
        area = TextArea(field.shown, compact=True, highlight_cursor_line=False, placeholder=field.help)
        area.styles.height = field.rows
        return area
    return Input(field.shown, field.help, select_on_focus=False, compact=True)
