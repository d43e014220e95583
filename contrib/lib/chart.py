"""Draws ratios as horizontal bars, in SVG."""

import statistics
from html import escape

WIDTH, LEFT, ROW = 720, 210, 20
PIXELS_FOR_ONE = 380
GAIN, LOSS, INK = "#2a7ab0", "#c8702a", "#222"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, style: str = "") -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{INK}" {style}/>'


def bar(y: int, name: str, values: list[float]) -> list[str]:
    """The median, with a line over the range."""
    median = statistics.median(values)
    low, high = (LEFT + PIXELS_FOR_ONE * value for value in (min(values), max(values)))
    size = f'width="{PIXELS_FOR_ONE * median:.0f}" height="14"'
    return [
        text(LEFT - 45, y, name, 'text-anchor="end"'),
        text(LEFT - 8, y, f"{median:.2f}", 'text-anchor="end"'),
        f'<rect x="{LEFT}" y="{y - 11}" {size} fill="{GAIN if median < 1 else LOSS}"/>',
        line(low, y - 4, high, y - 4),
    ]


def bars(title: str, groups: dict[str, dict[str, list[float]]]) -> str:
    y = ROW + 4
    parts = [text(10, y, title, 'font-size="15" font-weight="bold"')]
    for heading, rows in groups.items():
        y += ROW + 10
        parts.append(text(10, y, heading, 'font-weight="bold"'))
        for name, values in rows.items():
            y += ROW
            parts += bar(y, name, values)
    even = LEFT + PIXELS_FOR_ONE
    parts.append(line(even, 3 * ROW, even, y + 8, 'stroke-dasharray="4"'))
    parts.append(text(even, y + ROW + 2, "1.00: no change", 'text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{y + ROW + 12}"'
    font = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
