"""How a kernel and its explanation look in a notebook.

The HTML has no style sheet, script or background. Text keeps the page's colour, and the few accents take JupyterLab's
colours for code where it defines them, and else a mid-tone. So one rendering suits light and dark themes.
"""

import re
from collections.abc import Sequence
from typing import Any

_MOST_SOURCE_LINES = 200  # Of a program's text under a kernel.
_MOST_SOURCE_COLUMNS = 400

_CODE = "font-family:var(--jp-code-font-family,monospace);font-size:var(--jp-code-font-size,13px)"
_BLOCK = f"{_CODE};color:inherit;background:none;margin:0;white-space:pre;overflow:auto;max-height:48em"
_CELL = "text-align:left;padding:0.15em 1.5em 0.15em 0.5em"
_STYLES = {
    "faint": "opacity:0.65",
    "keyword": "font-weight:bold;color:var(--jp-mirror-editor-keyword-color,#2f9447)",
    "decision": "color:var(--jp-mirror-editor-def-color,#3b82d6)",
    "heading": "font-weight:bold",
}
# What stands out in an explanation, by style. The first alternative that matches wins.
_PARTS = r"""(?mx)
    (?P<faint>     \A.+ | ^\ {0,3}\d+(?=\ ) | //\ .* )      # The processor, a line number, a reason.
  | (?P<heading>   ^\S.* )
  | (?P<keyword>   (?<=\ \ ) (?:for|while|if|else|buffer) (?=\ |$) )
  | (?P<decision>  (?<=,\ ) (?:on\ threads | \d+\ lanes | unrolled(?:\ by\ \d+)? | step\ \d+) \b )
"""


def _escape(text: str) -> str:
    """A dollar sign gets an element of its own, or a notebook would typeset the text between two as a formula."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("$", "<span>$</span>")


def _styled(style: str, text: str) -> str:
    return f'<span style="{_STYLES[style]}">{_escape(text)}</span>'


class Explanation(str):
    """The text of `Kernel.explain`. It is a string, which a notebook highlights and IPython prints without quotes."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        pieces, end = [], 0
        for part in re.finditer(_PARTS, self):
            pieces += [_escape(self[end : part.start()]), _styled(str(part.lastgroup), part[0])]
            end = part.end()
        return f'<pre style="{_BLOCK}">{"".join(pieces)}{_escape(self[end:])}</pre>'

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.rstrip("\n"))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A stored explanation is a plain string, which loads without this package."""
        return str, (str(self),)


def _source_html(text: str) -> str:
    """The text, folded away, with the line numbers that an explanation refers to."""
    lines = text.removesuffix("\n").split("\n")
    shown = []
    for number, line in enumerate(lines[:_MOST_SOURCE_LINES], 1):
        cut = line if len(line) <= _MOST_SOURCE_COLUMNS else f"{line[:_MOST_SOURCE_COLUMNS]}…"
        shown.append(_styled("faint", f"{number:4}  ") + _escape(cut))
    if len(lines) > len(shown):
        shown.append(_styled("faint", f"… and {len(lines) - len(shown)} more lines, in kernel.text"))
    listing = "\n".join(shown)
    return f'<details><summary style="cursor:pointer">text</summary><pre style="{_BLOCK}">{listing}</pre></details>'


def kernel_html(name: str, settings: Sequence[str], parameters: Sequence[tuple[str, str, str]], text: str) -> str:
    """Each parameter is a name, a type and a role. `text` is empty if there is none to show, as for a model."""
    rows = "".join(
        f'<tr><td style="{_CELL};{_CODE}">{_escape(parameter)}</td><td style="{_CELL};{_CODE}">{_escape(spelling)}</td>'
        f'<td style="{_CELL}">{_styled("faint", role)}</td></tr>'
        for parameter, spelling, role in parameters
    )
    title = f"sair.Kernel {_styled('heading', name)} &nbsp; {_styled('faint', ', '.join(settings))}"
    return f'<div><div>{title}</div><table style="margin:0.4em 0">{rows}</table>{text and _source_html(text)}</div>'
