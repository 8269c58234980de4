"""Compares script_watcher.cpp's view of a thread with Python's own. usage: script_watched.py LIBRARY"""

import ctypes
import sys
import threading
import time
from collections.abc import Iterator

watcher = ctypes.CDLL(sys.argv[1])
watcher.stackOf.restype = ctypes.c_char_p
gate = threading.Lock()


def seen(thread: threading.Thread, most: int = 500) -> list[str]:
    return watcher.stackOf(thread.native_id, most).decode().splitlines()


def known(thread: threading.Thread) -> list[str]:
    frame = sys._current_frames()[thread.ident]
    lines = []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)  # new in 3.11
        lines.append(f"{name}|{frame.f_code.co_filename}|{frame.f_lineno}")
        frame = frame.f_back
    return lines


class Löser:
    def __init__(self, depth: int) -> None:
        sum(self.步骤(depth))

    def 步骤(self, depth: int) -> Iterator[int]:
        yield descend(depth)


def descend(depth: int) -> int:
    return descend(depth - 1) if depth else gate.acquire()


def spin() -> None:
    while gate.locked():
        sum(number for number in range(50))


gate.acquire()
blocked = threading.Thread(target=Löser, args=[300])  # its frames fill several of the interpreter's chunks
blocked.start()
while len(known(blocked)) < 305:
    time.sleep(0.01)
assert seen(blocked) == known(blocked), (seen(blocked), known(blocked))
assert seen(blocked, 2) == known(blocked)[:2]

running = threading.Thread(target=spin, daemon=True)
running.start()
sys.setswitchinterval(1e-4)
names = set()
while not names >= {"spin", "<genexpr>"}:
    frames = [line.split("|") for line in seen(running)]
    names |= {name.split(".")[-1] for name, file, _ in frames if not file.endswith("/threading.py")}
assert names == {"spin", "<genexpr>"}, names

gate.release()
blocked.join()
while seen(blocked):
    time.sleep(0.01)
assert watcher.stackOf(1, 10) == b""
watcher.watchForEver(running.native_id)
watcher.watchForEver(threading.get_native_id())
print("done")
