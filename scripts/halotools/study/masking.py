"""Keeps the secrets of a launcher, a preamble or the environment out of what people pass around.

`known` holds the tuning variables that the runs recorded. haloapp records only harmless ones.
"""

import os
import re
import shlex
import shutil
from collections.abc import Container, Iterable, Iterator

from halotools.study.process import TAKE_RANKS_AS_N

MASK = "***"
SHORTEST = 3  # a shorter value would be found all over a log
# The launchers' options that only say where ranks run, each with its value.
PLACEMENT = re.compile(
    r"(-[nNcG]|--?(np|ppn|npernode))[ =]?(\d+|\{\w+\})"
    r"|--?(H|w|hosts?|nodelist)[ =]([\w.\[\],-]|:\d+(?![^,]))+"
    r"|--?(hostfile|nodes|(ntasks|cpus|gpus)[a-z-]*|gres|mpi|partition|hint"
    r"|(cpu|gpu|mem)-bind|bind-to|map-by|rank-by|distribution)[ =]\S+"
)
SETS_VARIABLE = re.compile(r"--?(g?env|[a-z]*mca)")  # as in -genv NAME VALUE
ASSIGNMENT = re.compile(r"""(?<![\w-])([A-Za-z_]\w*)=((?:'[^']*'|"[^"]*"|\S)+)""")
SECRET_NAME = re.compile("token|secret|pass|credential|auth(?!or)|key|licen[cs]e", re.IGNORECASE)
LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")  # in a URL


def _words(template: str) -> list[str]:
    try:
        return shlex.split(template)
    except ValueError:  # from a damaged record
        return template.split()


def _harmless_start(word: str, before: str, known: Container[str]) -> str:
    name, _, value = word.partition("=")
    if before.startswith("-") and "=" not in before and SECRET_NAME.search(before):
        return ""
    if name in known or PLACEMENT.fullmatch(word) or PLACEMENT.fullmatch(f"{before} {word}"):
        return word
    if re.fullmatch(r"[\w-]+", name) and value.strip("="):
        return f"{name}="
    if re.fullmatch(r"--[\w-]+|-(\w|np|ppn|hosts?|g?env|mca|[a-z]+-[a-z]+)|\{\w+\}", word):
        return word
    is_name = (before == "-x" or SETS_VARIABLE.fullmatch(before)) and word.isidentifier()
    is_program = word in TAKE_RANKS_AS_N or shutil.which(word) or not before
    return word if is_name or is_program else ""


def _split(template: str, known: Container[str]) -> Iterator[tuple[str, str]]:
    """Each word as its harmless start and the rest. What is not recognised may be a secret."""
    words = ["", "", *_words(template)]
    for option, before, word in zip(words, words[1:], words[2:], strict=False):
        if SETS_VARIABLE.fullmatch(option) and "=" not in before:
            tuning = any(prefix + before in known for prefix in ("", "OMPI_MCA_", "PRTE_MCA_"))
            shown = word * tuning
        else:
            shown = _harmless_start(word, before, known)
        yield shown, word[len(shown) :]


def masked_launcher(template: str, known: Container[str] = ()) -> str:
    return " ".join(shown + MASK * bool(rest) for shown, rest in _split(template, known))


def launcher_secrets(template: str, known: Container[str] = ()) -> list[str]:
    """With the values of the variables that it passes on by name."""
    names = {name for name in re.findall(r"\w+", template) if name not in known}
    passed_on = [os.environ[name] for name in names.intersection(os.environ)]
    return [rest for _, rest in _split(template, known)] + passed_on


def script_secrets(script: str, known: Container[str]) -> list[str]:
    """The values that shell code gives to variables."""
    return [value for name, value in ASSIGNMENT.findall(script) if name not in known]


def environment_secrets() -> list[str]:
    return [value for name, value in os.environ.items() if SECRET_NAME.search(name)]


def without(secrets: Iterable[str], text: str) -> str:
    """Piece by piece, since a log may quote a value otherwise, or show only part of a list."""
    pieces = {piece for secret in secrets for piece in re.split(r"""[\s'"\\,;=]""", secret)}
    for piece in sorted((p for p in pieces if len(p) >= SHORTEST), key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(piece)}(?![A-Za-z0-9])", MASK, text)
    return text


def masked_output(text: str, secrets: Iterable[str], known: Container[str] = ()) -> str:
    """Of a launch. haloapp's own keys are in lower case, and keep their values."""

    def hidden(name: str) -> bool:
        return name not in known and (not name.islower() or bool(SECRET_NAME.search(name)))

    text = LOGIN.sub(MASK, text)
    text = ASSIGNMENT.sub(
        lambda found: f"{found[1]}={MASK}" if hidden(found[1]) else found[0], text
    )
    return without(secrets, text)
