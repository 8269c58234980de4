"""A Perfetto trace as protoc decodes it."""

import codecs
import re
import subprocess
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

SCHEMA = Path(__file__).with_name("perfetto.proto")
Message = defaultdict[str, list[Any]]  # each field's values


def _scalar(text: str) -> float | str:
    if text.startswith('"'):
        return codecs.decode(text[1:-1], "unicode_escape").encode("latin-1").decode(errors="surrogateescape")
    if text.startswith("TYPE_"):
        return text
    return int(text, 0) if re.fullmatch(r"-?\d+|0x\w+", text) else float(text)


def _decoded(trace: bytes) -> list[Message]:
    command = ["protoc", "--decode=Trace", f"--proto_path={SCHEMA.parent}", SCHEMA.name]
    shown = subprocess.check_output(command, input=trace).decode()
    nesting: list[Message] = [defaultdict(list)]
    for line in map(str.strip, shown.splitlines()):
        field, _, value = line.partition(" ")
        if line == "}":
            nesting.pop()
        elif value == "{":
            nesting.append(defaultdict(list))
            nesting[-2][field].append(nesting[-1])
        else:
            nesting[-1][field.rstrip(":")].append(_scalar(value))
    return nesting[0]["packet"]


def packets(path: Path) -> list[Message]:
    """A compressed packet gives way to those that it holds."""
    plain = []
    for packet in _decoded(path.read_bytes()):
        if "compressed_packets" not in packet:
            plain.append(packet)
            continue
        compressed = packet["compressed_packets"][0].encode(errors="surrogateescape")
        assert len(compressed) < 512_000, "Perfetto's limit"
        plain += _decoded(zlib.decompress(compressed))
    return plain


def below(messages: list[Message], *path: str) -> list[Any]:
    """All values at the end of a path of fields."""
    for field in path:
        messages = [value for message in messages for value in message[field]]
    return messages
