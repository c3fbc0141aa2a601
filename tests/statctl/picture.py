"""Runs the examples under a daemon of its own, and prints a frame of `statctl top` as SVG.

Usage: picture.py BUILD >docs/top.svg
"""
import contextlib
import html
import os
import re
import subprocess
import sys
import tempfile
import time

COLUMNS, LINES = 110, 22
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 14
INK = {0: "#d4d7dd", 2: "#868c98", 31: "#f07178", 32: "#8fd18a", 33: "#e6c07b"}
PAPER, HIGHLIGHT, BARS = "#1b1e24", "#39404d", "#6fb3f2"
BLOCKS = "▁▂▃▄▅▆▇█"


@contextlib.contextmanager
def running(*command):
    """In a process group of its own, so that its workers end with it."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, 15)
        process.wait()


def capture(build):
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.environ.update(STATD_SOCKET=f"{folder}/statd.sock", LC_ALL="C.UTF-8")
        tmux = ["tmux", "-u", "-S", f"{folder}/tmux.sock", "-f", "/dev/null"]
        stack.enter_context(running(f"{build}/bin/statd", "--no-store", "--quiet", "--period", "2s",
                                    "--sample-interval", "100ms", "--growth-interval", "1s"))
        stack.enter_context(running(*tmux, "-D"))
        time.sleep(1)
        subprocess.run([*tmux, "set", "-g", "status", "off", ";", "new-session", "-d", "-x", str(COLUMNS), "-y",
                        str(LINES), f"{build}/bin/statctl top --interval 200ms"], check=True)
        for example in (["stomp", "--watch", "--fixed", "--steps", "1000"],
                        ["worker", "--leak", "--pairs", "1", "--processes", "3", "--messages", "100000000"]):
            stack.enter_context(running(f"{build}/examples/{example[0]}", *example[1:]))
        time.sleep(5)
        for example in (["worker", "--leak", "--processes", "1"], ["stomp", "--watch"]):
            subprocess.run([f"{build}/examples/{example[0]}", *example[1:]], stdout=subprocess.DEVNULL, check=True)
            time.sleep(3)
        return subprocess.check_output([*tmux, "capture-pane", "-p", "-e"], text=True)


def rectangle(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def draw(text, column, top, codes):
    """Each word is placed by itself and blocks are shapes, so the picture needs no particular font."""
    for word in re.finditer(f"[{BLOCKS}]|[^ {BLOCKS}]+", text):
        x = MARGIN + (column + word.start()) * CELL_WIDTH
        if word[0] in BLOCKS:
            height = (BLOCKS.index(word[0]) + 1) * (CELL_HEIGHT - 2) / len(BLOCKS)
            yield rectangle(x, top + CELL_HEIGHT - 2 - height, CELL_WIDTH - 1, height, BARS)
        else:
            bold = ' font-weight="bold"' if 1 in codes else ""
            ink = INK[max(codes & INK.keys(), default=0)]
            yield f'<text x="{x:.1f}" y="{top + 14}" fill="{ink}"{bold}>{html.escape(word[0])}</text>'


def shapes(frame):
    codes = set()
    for row, line in enumerate(frame.splitlines()):
        top, column = MARGIN + row * CELL_HEIGHT, 0
        for escape, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            for code in map(int, escape.split(";")) if escape else ():
                codes = set() if code == 0 else {c for c in codes if c < 30} if code == 39 else codes | {code}
            if text and column == 0 and 7 in codes:
                yield rectangle(MARGIN, top, COLUMNS * CELL_WIDTH, CELL_HEIGHT, HIGHLIGHT)
            yield from draw(text, column, top, codes)
            column += len(text)


def main(build):
    width, height = round(COLUMNS * CELL_WIDTH + 2 * MARGIN), LINES * CELL_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
          'font-family="DejaVu Sans Mono, Menlo, monospace" font-size="14">',
          "<title>statctl top, watching the examples</title>", rectangle(0, 0, width, height, PAPER),
          *shapes(capture(os.path.abspath(build))), "</svg>", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
