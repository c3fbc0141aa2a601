"""draw.py TRACE > SVG: draws the spans of a short trace, one lane a thread, for docs/profiling.md."""
import json
import sys
from collections import defaultdict
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 960, 170, 20, 58, 16, 8
COLOURS = ["#4477aa", "#ee7733", "#228833", "#aa3377", "#66ccee", "#ccbb44"]


def text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{max(width, 0.6):.1f}" height="{height}" fill="{colour}"/>'


def with_depths(spans):
    ends = []
    for span in sorted(spans, key=lambda span: (span["ts"], -span["dur"])):
        ends = [end for end in ends if end > span["ts"]]
        yield span, len(ends)
        ends.append(span["ts"] + span["dur"])


def draw(events):
    names = {(e["name"], e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    spans = [e for e in events if e["ph"] == "X"]
    start, end = min(s["ts"] for s in spans), max(s["ts"] + s["dur"] for s in spans)
    scale = (WIDTH - LEFT - RIGHT) / (end - start)
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(sorted({s["name"] for s in spans}))}
    threads = defaultdict(list)
    for span in spans:
        threads[span["pid"], span["tid"]].append(span)

    parts, y = [], TOP
    for i, (name, colour) in enumerate(colours.items()):
        parts += [box(LEFT + 190 * i, 10, 12, 12, colour), text(LEFT + 190 * i + 17, 20, name)]
    for (pid, tid), own in sorted(threads.items()):
        placed = list(with_depths(own))
        parts.append(text(8, y + 12, f'{names["process_name", pid, pid]} {pid}: {names["thread_name", pid, tid]}'))
        parts += [box(LEFT + (s["ts"] - start) * scale, y + depth * ROW, s["dur"] * scale - 0.5, ROW - 2,
                      colours[s["name"]]) for s, depth in placed]
        y += (1 + max(depth for _, depth in placed)) * ROW + GAP

    grid = []
    step = next(n * 10 ** e for e in range(9) for n in (1, 2, 5) if (end - start) / (n * 10 ** e) < 10)
    for time in range(0, int(end - start), step):
        grid += [box(LEFT + time * scale, TOP - 6, 1, y - TOP, "#ddd"),
                 text(LEFT + time * scale, TOP - 12, f"{time} µs", "middle")]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12">'
    return "\n".join([head, box(0, 0, WIDTH, y, "white"), *grid, *parts, "</svg>"])


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(draw(json.load(file)["traceEvents"]))
