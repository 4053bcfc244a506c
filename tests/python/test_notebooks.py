"""A kernel and its explanation in a notebook: the HTML shows the same text, whatever names the user chose."""

import io
import pickle
import types
from html.parser import HTMLParser

import onnx
import pytest

import sair

MATMUL = "def matmul(A: f32[m, k], B: f32[k, n], C: f32[m, n]) { C[i, j] = sum[l](A[i, l] * B[l, j]) } # <b> &lt; $a$"
EXP = '<ir_version: 10, opset_import: ["" : 20]> g (float[9] x) => (float[9] y) { y = Exp(x) }'


class Page(HTMLParser):
    """The pieces of text in some HTML, whose tags must be balanced and of the kinds that a notebook keeps."""

    def __init__(self, shown: object) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.open: list[str] = []
        self.feed(shown._repr_html_())
        assert not self.open
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag: str, attributes: list) -> None:
        assert tag in ("div", "span", "pre", "table", "tr", "td", "details", "summary")
        assert all(name == "style" for name, _ in attributes)
        self.open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        assert self.open.pop() == tag

    def handle_data(self, data: str) -> None:
        assert data == "$" or "$" not in data, "a notebook would typeset a formula"
        self.pieces.append(data)


def test_an_explanation_is_a_string_that_displays_as_its_text() -> None:
    explanation, terminal = sair.compile(MATMUL, threads=2).explain(), io.StringIO()
    page = Page(explanation)
    assert isinstance(explanation, str) and page.text == explanation
    assert {"for", "buffer", "on threads", "matmul, line 1"} <= set(page.pieces)
    explanation._repr_pretty_(types.SimpleNamespace(text=terminal.write), False)
    assert terminal.getvalue() + "\n" == explanation
    assert type(pickle.loads(pickle.dumps(explanation))) is str


def test_a_kernel_shows_its_options_its_signature_and_its_text() -> None:
    page = Page(sair.compile(MATMUL, threads=1, fp="strict", check_bounds=False))
    assert "1 thread, strict floats, no bounds checks" in page.pieces
    assert "Bf32[k, n]inputCf32[m, n]output" in page.text and page.text.endswith(MATMUL)


def test_a_long_text_is_cut() -> None:
    text = Page(sair.compile(f"# {'x' * 9000}\n" + "\n" * 998 + MATMUL, engine="interpreter")).text
    assert len(text) < 3000 and text.endswith("800 more lines, in kernel.text")


@pytest.mark.parametrize("name", ["</td><i>", "$x$ &amp;"])
def test_the_names_of_a_model_are_escaped(name: str) -> None:
    model = onnx.parser.parse_model(EXP)
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    kernel = sair.compile(model.SerializeToString())
    assert name in Page(kernel).text
    assert Page(kernel.explain()).text == kernel.explain()
