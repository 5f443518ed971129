"""Make a settings model's fields into a command's options, so that each is defined once."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

from segmentry.skills.options import Options, group_of

Command = Callable[..., None]


class WithPairs(TyperCommand):
    """Takes `--merge 1 2` as one value. Typer cannot repeat an option that has two."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if words[-2:-1] == ["--merge"] and word.isdecimal():
                words[-1] += f" {word}"
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def with_options(
    model: type[Options],
    groups: Collection[str] = (),
    without: Collection[str] = (),
    arguments: Collection[str] = ("data", "run"),
) -> Callable[[Command], Command]:
    """The command receives, as `options`, those that were given. The model then validates them."""
    names = [
        name
        for name in model.model_fields
        if name not in (*arguments, *without) and (not groups or group_of(model, name) in groups)
    ]
    names.sort(key=lambda name: group_of(model, name) not in ("Audience", "Intent", "Request"))

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            options = {name: given.pop(name) for name in [*names, "config"]}
            command(
                **given,
                options={
                    name: value for name, value in options.items() if value not in (None, [], False)
                },
            )

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
        config = typer.Option(
            help="A YAML file of these settings. Options override it.", metavar="FILE"
        )
        added = [_parameter("config", str, config), *(_option(model, name) for name in names)]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in [*own, *added]}
        return run

    return decorate


def _option(model: type[Options], name: str) -> inspect.Parameter:
    field = model.model_fields[name]
    kinds = (
        get_args(field.annotation)
        if get_origin(field.annotation) in (Union, UnionType)
        else [field.annotation]
    )
    kind, help_text = kinds[0], field.description or ""
    is_list = get_origin(kind) is list
    if get_origin(kind) is Literal:
        help_text += f" One of: {', '.join(get_args(kind))}."
    help_text += " Repeatable." * is_list
    if field.default not in (None, []) and kind is not bool:
        help_text += (
            f" Default: {', '.join(map(str, field.default)) if is_list else field.default}."
        )
    metavar = "N" if kind in (int, float) else None if kind is bool else "TEXT"
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=help_text,
        metavar=metavar,
        rich_help_panel=group_of(model, name),
    )
    return _parameter(name, list[str] if is_list else bool if kind is bool else str, option)


def _parameter(name: str, kind: Any, option: Any) -> inspect.Parameter:
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
