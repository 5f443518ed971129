"""A deck's parts: slides with real titles, text, tables, and charts that can be edited."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_TICK_MARK
from pptx.enum.shapes import MSO_SHAPE
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.util import Inches, Pt

INK, SOFT, FAINT, WHITE = "#22272e", "#59636e", "#b8bec6", "#ffffff"
WIDTH, HEIGHT, MARGIN = 13.333, 7.5, 0.6
_TITLE, _TITLE_ONLY = 0, 5  # the layouts of python-pptx's template
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
Box = tuple[float, float, float, float]  # left, top, width and height, in inches
Paragraph = tuple[str, int, str]  # its text, its size in points, and "bold", "bullet" or "soft"


def _rgb(colour: str) -> RGBColor:
    return RGBColor.from_string(colour[1:])


def _clean(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def _as_label(text: str) -> str:
    """A chart's data is a sheet, where text that starts like a formula or a link would be one."""
    return " " * bool(re.match(r"[={]|\w+:", text)) + _clean(text)


def _write(paragraph: Any, text: str, size: int, colour: str, bold: bool = False) -> None:
    run = paragraph.add_run()
    run.text = _clean(text)
    run.font.size, run.font.bold, run.font.color.rgb = Pt(size), bold, _rgb(colour)


class Deck:
    def __init__(self) -> None:
        self.file = Presentation()
        self.file.slide_width, self.file.slide_height = Inches(WIDTH), Inches(HEIGHT)
        self.slide: Any = None

    def cover(self, title: str, lines: Sequence[str], colours: Sequence[tuple[str, float]]) -> None:
        """A band across it shows the segments' shares."""
        self.slide = self.file.slides.add_slide(self.file.slide_layouts[_TITLE])
        heading, below = self.slide.placeholders
        self._fill(heading, (MARGIN, 1.9, 12, 1.5), [(title, 44, "bold")])
        self._fill(below, (MARGIN, 4.1, 12, 2.4), [(line, 20, "soft") for line in lines])
        left = MARGIN + 0.1
        for colour, share in colours:
            self._block((left, 3.55, 11.9 * share, 0.28), colour)
            left += 11.9 * share

    def new_slide(self, title: str, accent: str = INK, footer: str = "") -> None:
        self.slide = self.file.slides.add_slide(self.file.slide_layouts[_TITLE_ONLY])
        size = 28 if len(title) <= 70 else 24 if len(title) <= 150 else 18
        self._fill(self.slide.shapes.title, (MARGIN, 0.35, 12.1, 1.05), [(title, size, "bold")])
        self._block((0, 0.45, 0.22, 0.85), accent)
        if footer:
            self.text((MARGIN, 6.8, 12.1, 0.55), [(footer, 11, "soft")])

    def notes(self, lines: Sequence[str]) -> None:
        self.slide.notes_slide.notes_text_frame.text = "\n".join(map(_clean, lines))

    def _block(self, box: Box, colour: str) -> None:
        block = self.slide.shapes.add_shape(MSO_SHAPE.RECTANGLE, *map(Inches, box))
        block.fill.solid()
        block.fill.fore_color.rgb, block.shadow.inherit = _rgb(colour), False
        block.line.fill.background()

    def text(self, box: Box, paragraphs: Sequence[Paragraph]) -> None:
        self._fill(self.slide.shapes.add_textbox(*map(Inches, box)), box, paragraphs)

    def _fill(self, shape: Any, box: Box, paragraphs: Sequence[Paragraph]) -> None:
        """Long text gets smaller, until it should fit."""
        shape.left, shape.top, shape.width, shape.height = map(Inches, box)
        frame, scale = shape.text_frame, 1.0
        frame.word_wrap = True
        while scale > 0.6 and _height(paragraphs, box[2], scale) > box[3]:
            scale -= 0.05
        for n, (text, size, style) in enumerate(paragraphs):
            paragraph = frame.add_paragraph() if n else frame.paragraphs[0]
            paragraph.alignment, paragraph.space_before = PP_ALIGN.LEFT, Pt(size / 2 * bool(n))
            colour = SOFT if style == "soft" else INK
            _write(paragraph, text, round(size * scale), colour, style == "bold")
            if style == "bullet":
                own = paragraph._p.get_or_add_pPr()  # python-pptx has no call for a bullet
                own.attrib.update({"marL": str(Inches(0.25)), "indent": str(-Inches(0.25))})
                own.append(own.makeelement(own.tag.replace("pPr", "buChar"), char="•"))

    def bars(
        self,
        box: Box,
        categories: Sequence[str],
        series: Mapping[str, tuple[Sequence[float | None], str | Sequence[str]]],
        number_format: str,
        stacked: bool = False,
    ) -> None:
        """Each series has its values, and one colour or one for each bar. Stacked ones stand up."""
        data = CategoryChartData(number_format=number_format)
        data.categories = [*map(_as_label, categories)]
        for name, (values, _) in series.items():
            data.add_series(_as_label(name), values)
        kind = XL_CHART_TYPE.COLUMN_STACKED if stacked else XL_CHART_TYPE.BAR_CLUSTERED
        chart = self.slide.shapes.add_chart(kind, *map(Inches, box), data).chart
        chart.font.size, chart.font.color.rgb = Pt(13 if len(categories) <= 10 else 10), _rgb(INK)
        chart.has_title, chart.has_legend = False, len(series) > 1
        if chart.has_legend:
            chart.legend.position = XL_LEGEND_POSITION.RIGHT if stacked else XL_LEGEND_POSITION.TOP
            chart.legend.include_in_layout = False
        plot, axis = chart.plots[0], chart.value_axis
        plot.gap_width, plot.vary_by_categories, plot.has_data_labels = 55, False, not stacked
        axis.has_major_gridlines, axis.visible = False, stacked
        if all(value is None or value >= 0 for values, _ in series.values() for value in values):
            axis.minimum_scale = 0
        chart.category_axis.reverse_order = not stacked
        chart.category_axis.major_tick_mark = XL_TICK_MARK.NONE
        if not stacked:
            plot.data_labels.show_value = True
        for own, (_, colours) in zip(plot.series, series.values(), strict=True):
            own.invert_if_negative = False
            parts = (
                [(own, colours)]
                if isinstance(colours, str)
                else zip(own.points, colours, strict=True)
            )
            for part, colour in parts:
                part.format.fill.solid()
                part.format.fill.fore_color.rgb = _rgb(colour)

    def table(self, box: Box, rows: Sequence[Sequence[tuple[str, str]]]) -> None:
        """Each cell has its text and its colour. The first row is the heading."""
        count, first = len(rows[0]), min(3.6, box[2] / 3)
        table = self.slide.shapes.add_table(len(rows), count, *map(Inches, box)).table
        size, table.horz_banding = 13 if count <= 7 else 10 if count <= 11 else 8, False
        for n, column in enumerate(table.columns):
            column.width = Inches((box[2] - first) / (count - 1) if n else first)
        for r, row in enumerate(rows):
            table.rows[r].height = Inches(0.32 if r else 0.7)
            for c, (text, colour) in enumerate(row):
                cell = table.cell(r, c)
                cell.fill.solid()
                cell.fill.fore_color.rgb, cell.vertical_anchor = _rgb(colour), MSO_ANCHOR.MIDDLE
                cell.margin_top = cell.margin_bottom = Inches(0.02)
                paragraph = cell.text_frame.paragraphs[0]
                paragraph.alignment = PP_ALIGN.CENTER if c else PP_ALIGN.LEFT
                paragraph.font.size = Pt(size)
                _write(paragraph, text, size, INK if r else WHITE, not r)


def _height(paragraphs: Sequence[Paragraph], width: float, scale: float) -> float:
    """In inches, roughly: a letter is about half as wide as it is high."""
    points = 0.0
    for text, size, _ in paragraphs:
        lines = -(-len(text) * size * scale / 2 // (72 * (width - 0.3)))
        points += size * (1.2 * scale * lines + 0.5 * (len(paragraphs) > 1))
    return points / 72
