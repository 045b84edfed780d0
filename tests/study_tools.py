"""What the tests of halostudy share."""

import csv
import os
import shlex
import sys
from html.parser import HTMLParser

import harness

HALOSTUDY = [sys.executable, str(harness.ROOT / "scripts/halostudy")]
TINY = ["backend=cpu", "steps=4", "warmup=0", "analyze=off"]
AWKWARD = """a b'c"$(touch pwned);`touch pwned`<b>&%j #é"""


def real_haloapp(launcher=()):
    """The flags that name this build, started through `launcher` and then mpirun."""
    template = shlex.join([*map(str, launcher), *harness.MPIRUN]) + " -np {ranks}"
    return ["--haloapp", harness.program("haloapp"), "--launcher", template]


def halostudy(folder, *words, status=0, env=None):
    result = harness.run_command([*HALOSTUDY, *words], folder, status=status, env=env)
    assert "Traceback" not in result.stderr, result
    return result


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def on_path(folder):
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.warnings, self.text = set(), [], [], ""
        self.in_warning = False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]
        self.in_warning = ("class", "warning") in attrs

    def handle_data(self, data):
        self.text += data
        if self.in_warning and data.strip():
            self.warnings.append(data)
