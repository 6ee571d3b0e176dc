"""A dialog of fields, which stays open with what was typed until its write goes through."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual import events, on
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widgets import Input, Label, RadioButton, RadioSet, TextArea

from tam.errors import TamError
from tam.text import clip, one_line, printable
from tam.tui.backend import Backend
from tam.tui.dialogs.base import BACK, Dialog, key, own_hint
from tam.tui.dialogs.programs import edited
from tam.tui.lines import BLANK, Line, wrap
from tam.tui.text import Text

T = TypeVar("T")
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


class _Radio(RadioButton):
    """A radio button whose shape, as well as its colour, tells whether it is chosen."""

    BUTTON_LEFT = BUTTON_RIGHT = ""

    def render(self) -> Content:
        self.BUTTON_INNER = "●" if self.value else "○"
        return super().render()


class Choice(RadioSet, inherit_bindings=False):
    """A row of radio buttons, in which an arrow or a first letter chooses at once."""

    def __init__(self, choices: Sequence[str], value: str) -> None:
        self._choices = list(choices)
        self._keyed: int | None = self._choices.index(value) if value in self._choices else 0
        self._buttons = [_Radio(each, row == self._keyed, compact=True) for row, each in enumerate(choices)]
        super().__init__(*self._buttons, compact=True)
        self.styles.grid_size_columns = len(choices) if len("".join(choices)) < 36 else 2

    @property
    def value(self) -> str:
        """The choice. The buttons follow a key a few messages later, which may be after the next key."""
        return self._choices[self.pressed_index if self._keyed is None else self._keyed]

    def on_key(self, event: events.Key) -> None:
        step = {"left": -1, "h": -1, "right": 1, "l": 1, "space": 1}.get(event.key)
        typed = [row for row, choice in enumerate(self._choices) if choice[0].lower() == event.key]
        if step or typed:
            self._keyed = (self._choices.index(self.value) + step) % len(self._choices) if step else typed[0]
            self._buttons[self._keyed].value = True

    def on_mouse_down(self) -> None:
        self._keyed = None


class Form(Dialog, Generic[T]):
    """Gives its values to `submit`, on the writer's thread. A field that was not touched is exactly as it was given."""

    AUTO_FOCUS = "Input, TextArea, Choice"
    DEFAULT_CSS = """
    Form Horizontal { height: auto; }
    Form Choice { layout: grid; grid-gutter: 0 1; grid-columns: auto; grid-rows: 1; }
    Form Choice:focus { background-tint: $surface 0%; }
    Form Choice > RadioButton { width: auto; }
    Form Choice > RadioButton > .toggle--button { color: $text-muted; background: $surface; }
    Form Choice > RadioButton.-on > .toggle--button { color: $primary; }
    Form Choice > RadioButton > .toggle--label { background: $surface !important; color: $text-muted !important; }
    Form Choice > RadioButton.-on > .toggle--label { color: $primary !important; text-style: bold; }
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
        backend: Backend,
        heading: str,
        about: str,
        fields: Sequence[Field],
        submit: Callable[[Values], T],
        done: Callable[[T], object],
        verb: str = "save",
    ) -> None:
        super().__init__(backend, heading)
        self.about, self.fields, self.verb = about, fields, verb
        self._submit, self._done = submit, done
        self.inputs = {field.name: _input_for(field) for field in fields}
        self._long = next((field.name for field in fields if field.rows > 1), None)
        self._discarding = False
        self.preview: Callable[[Values], str] | None = None  # what saving would run
        self._preview = Text(self._previewed)

    def parts(self) -> ComposeResult:
        tall = self.app.size.height
        self.set_class(tall >= 30 or (len(self.fields) < 4 and tall >= 20), "-roomy")
        if self.about:
            yield Text(self._about)
        for field in self.fields:
            yield Horizontal(Label(field.name.replace("_", " ").capitalize()), self.inputs[field.name])
        if self.preview:
            yield self._preview

    def _previewed(self, width: int) -> list[Line]:
        try:
            return [BLANK, *wrap(f"$ {self.preview(self.values)}" if self.preview else "", width, "cyan")]
        except TamError as error:
            return [BLANK, *wrap(error.message, width, "muted")]

    @on(Input.Changed)
    @on(RadioSet.Changed)
    def _changed(self) -> None:
        self._preview.repaint()

    def _about(self, width: int) -> list[Line]:
        subject, _, rest = self.about.partition("\n")
        gap = [BLANK] * self.has_class("-roomy")
        return [*gap, *wrap(subject, width, "bold", 3), *(wrap(rest, width, "muted", 12) if rest else [])]

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.inputs.values()), None))

    def suggest(self, name: str, names: Sequence[str]) -> None:
        """Offer names for a field, one of which the right arrow completes."""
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
            own_hint("^s" if self._enter_breaks_line else "enter", self.verb, "submit"),
            own_hint("esc", "back", "leave"),
            own_hint("tab", "next field", "step(1)") if len(self.fields) > 1 else BLANK,
            own_hint("^g", "$EDITOR", "editor") if self._long and not self.state.remote else BLANK,
            own_hint("^j", "new line", "new_line") if isinstance(self.focused, TextArea) else BLANK,
        ]

    @property
    def values(self) -> Values:
        return {field.name: self._value_of(field) for field in self.fields}

    def _value_of(self, field: Field) -> str:
        widget = self.inputs[field.name]
        typed = widget.text if isinstance(widget, TextArea) else widget.value
        return field.value if typed == field.shown else typed

    async def action_enter(self) -> None:
        if self._enter_breaks_line:
            raise SkipAction
        await self.action_submit()

    async def action_submit(self) -> None:
        await self.caught_up()
        values, self._discarding = self.values, False
        await self.save(lambda: self._submit(values), self._done)

    async def action_leave(self) -> None:
        """Close, but not at one stray key if that would throw long text away."""
        await self.caught_up()
        values = self.values
        typed = any(field.rows > 1 and values[field.name] != field.value for field in self.fields)
        if typed and not (self._discarding or self.state.saving):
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
        """Open the long text in the person's editor. A title, if there is one, is the file's first line."""
        await self.caught_up()
        body, title, values = self.inputs.get(self._long or ""), self.inputs.get("title"), self.values
        if not isinstance(body, TextArea) or self.state.remote:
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
