"""The commands and programs that the manual prints, and inputs that make them quick."""

import re
import shlex

import harness

SMALL = {"grid": 16, "steps": 4, "work": 8, "link_latency_us": 200}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (harness.ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """Each as its words. A variable that holds the start of a command is expanded."""
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    for name, value in re.findall(r'(?m)^(\w+)="(.*)"$', text):
        text = re.sub(rf"(?m)^\${name}\b", value, text)
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def copy_small_configs(folder, backend):
    (folder / "input").mkdir()
    for config in [harness.ROOT / "input.cfg", *(harness.ROOT / "input").glob("*.cfg")]:
        text = config.read_text()
        for key, value in SMALL.items():
            text = re.sub(rf"(?m)^{key} = [^#\n]+", f"{key} = {value} ", text)
        text += "" if re.search(r"(?m)^backend", text) else f"backend = {backend}\n"
        (folder / config.relative_to(harness.ROOT)).write_text(text)
