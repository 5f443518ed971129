"""An answer as a page, and on the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup
from rich.console import Console
from rich.markdown import Markdown

from segmentry.skills.answers.answer import Answer
from segmentry.skills.display.pages import data_uri, templates
from segmentry.skills.display.terminal import plain, say


def render_answer(
    title: str,
    route: Sequence[str],
    sections: Sequence[tuple[str, Sequence[Path]]],
    artifacts: Mapping[str, str],
) -> str:
    """A team's answer. Each section is Markdown, with its pictures."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    rendered = [
        (Markup(markdown.render(text)), [(p.stem, data_uri(p.read_bytes())) for p in pictures])
        for text, pictures in sections
    ]
    template = templates(Path(__file__).parent).get_template("answer.html.jinja")
    return template.render(title=title, route=route, sections=rendered, artifacts=artifacts)


def show_answer(answer: Answer) -> None:
    console, text = Console(), plain(answer.answer).plain
    if console.is_terminal:
        console.print(Markdown(text, hyperlinks=False))
    else:  # a program, or a log, is better served by the Markdown itself
        say(text)
    say(f"\nReport: {answer.folder / answer.artifacts['report']}", "bold")
