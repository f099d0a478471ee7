"""Quote a command's words for the shell that it will be pasted into."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

Arguments = Sequence[tuple[str, str]]


def for_posix(algorithm: str, arguments: Arguments) -> str:
    words = [f"{name}={_posix_word(value)}" for name, value in arguments]
    return " ".join(["qgis_process", "run", algorithm, "--", *words])


def for_windows(algorithm: str, arguments: Arguments) -> str:
    words = [f"{name}={_cmd_word(value)}" for name, value in arguments]
    return " ".join(["qgis_process-qgis.bat", "run", algorithm, "--", *words])


def _posix_word(text: str) -> str:
    """Double quotes are easier to read around a filter, which has single ones of its own."""
    if shlex.quote(text) == text or re.search(r'[$`"\\!]', text):
        return shlex.quote(text)
    return f'"{text}"'


def _cmd_word(text: str) -> str:
    """cmd knows only double quotes, and ends a command at a line break."""
    if re.fullmatch(r"[\w.:+-]+", text):
        return text
    text = re.sub(r"[\r\n]+", " ", text)
    # A program reads \" as a quote, so the backslashes before any quote are doubled.
    text = re.sub(r'(\\*)("|$)', lambda found: 2 * found[1] + found[2], text)
    parts = text.split('"')
    # cmd takes \" for the end of the quotes. It reads what follows twice, once for the .bat file.
    parts[1::2] = [re.sub(r"[&|<>^]", r"^^^\g<0>", part) for part in parts[1::2]]
    return '"' + '\\"'.join(parts) + '"'
