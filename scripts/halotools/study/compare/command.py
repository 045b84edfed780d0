"""halostudy compare: reads the studies, and writes every format."""

from argparse import Namespace
from pathlib import Path

from halotools.errors import STATUS_BAD_INPUT, UserError
from halotools.files import write_file
from halotools.page import Page, beside, page_path
from halotools.study.compare import formats
from halotools.study.compare.page import fill_page
from halotools.study.compare.pairs import Side, read_side
from halotools.study.compare.verdicts import Comparison
from halotools.study.folder import DEFINITION
from halotools.text import printable


def _read(source: Path) -> Side:
    side = read_side(source)
    if not side.entries:
        why = f" ({side.collection.left_out[0]})" if side.collection.left_out else ""
        raise UserError(f"no finished run in {source}{why}")
    return side


def compare(args: Namespace) -> int:
    """The last study decides the status. Those between it and the baseline make the trend."""
    page, path = Page(args.title, args.system), page_path("compare", args.new[-1], args.output)
    json_path = beside(path, ".json")
    if json_path.name == DEFINITION and (json_path.parent / "runs").is_dir():
        raise UserError(f"{json_path} defines a study and would be replaced; give another --output")
    baseline = _read(args.baseline)
    comparisons = [Comparison(baseline, _read(new), args.threshold / 100) for new in args.new]
    last = comparisons[-1]
    status = last.status(args.strict)
    summary = formats.as_json(comparisons, status)
    print(summary.rstrip() if args.json else formats.as_text(last))

    fill_page(page, comparisons)
    page.write(path, args.format)
    write_file(json_path, summary, b'\n "headline": ')
    junit = formats.as_junit(last, page.title, status)
    write_file(beside(path, ".xml"), junit, formats.JUNIT_CLASS.encode())
    if not args.json:
        print(printable(f"Wrote {path}, with JSON, JUnit XML and figures beside it."))
    if status == STATUS_BAD_INPUT:
        raise UserError(f"cannot compare: {formats.reasons(last)[0].rstrip('.')}")
    return status
