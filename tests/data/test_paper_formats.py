import gzip
import json
import re

import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from hier_hf import InputError, SectionLEDConfig
from hier_hf.models.section_led.selection import role_of

from ..support import reader

read = reader("section-led")
PAPER = {
    "title": "Cold tea",
    "summary": "Tea cools.",
    "sections": [
        {"heading": "1 Introduction", "text": "We ask why."},
        {"heading": "2 Methods", "text": "We wait.\n\n2.1 Pots\n\nTwo pots \u2013 both full."},
    ],
}
FILES = {
    "a.nxml": """<!DOCTYPE article PUBLIC "-//NLM//DTD" "absent.dtd"><article><front><article-meta>
<title-group><article-title>Cold <italic>tea</italic></article-title></title-group>
<abstract abstract-type="toc"><p>Teaser.</p></abstract>
<abstract><sec><title>Aim</title><p>Tea cools.</p></sec></abstract>
</article-meta></front>
<body><sec><title>1 Introduction</title><p>We ask<fig><caption>No</caption></fig> why.</p></sec>
<sec><title>2 Methods</title><p>We wait.<disp-formula>x</disp-formula></p><sec><title>2.1 Pots</title>
<table-wrap><table/>No</table-wrap><p>Two pots &ndash; both full.</p></sec></sec>
</body><back><p>No</p></back></article>""",
    "a.tei.xml": """<TEI xmlns="http://www.tei-c.org/ns/1.0">
<teiHeader><fileDesc><titleStmt><title>Cold tea</title></titleStmt>
</fileDesc><profileDesc><abstract><div><p>Tea cools.</p></div></abstract></profileDesc></teiHeader><text><body>
<div><head n="1">Introduction</head><p><s>We ask</s><s>why.</s></p></div><div><head n="2">Methods</head><p>We wait.</p>
<formula>x</formula></div><div><head n="2.1">Pots</head><p>Two pots \u2013 both full.</p></div><figure>No</figure>
</body></text></TEI>""",
    "a.tex": r"""\documentclass{article}\newcommand{\drink}{tea}\newcommand\ask[2][We]{#1 ask #2}
\title{Cold \drink\thanks{No}}
\begin{document}\maketitle\begin{abstract}Tea cools.\end{abstract}
\section{1 Introduction}\label{a} \ask{why}~\citep[p. 3]{x}. % No
%\section{No}
\section*{2 Methods} We \emph{wait}\footnote{No}. \[x\] \begin{equation}x\end{equation}
\subsection{2.1 Pots}\begin{table*}No\end{table*}Two pots -- both full.\end{document} No""",
    "a.md": """## Cold tea\n\n## The Authors\n\nA university\n\n## Abstract\n\nTea cools.
\n## 1 Introduction\n\nWe ask *why*.
\n## 2 Methods\n\nWe wait.\n\n$$\nx\n$$\n\n<!-- formula-not-decoded -->\n\n| a |\n|---|\n| No |\n\n![No](x.png)
\n## 2.1 Pots\n\nTwo pots &ndash; both full.\n""",
    "a.html": """<h1>Cold tea</h1><h2>Abstract</h2><p>Tea cools.</p><h2>1 Introduction</h2><p>We ask why.</p>
<h2>2 Methods</h2><p>We wait.</p><table><tr><td>No</table><h3>2.1 Pots</h3><p>Two pots &ndash; both full.</p>""",
    "a.txt": "Cold tea\r\n\r\nAbstract: Tea cools.\r\n1 Introduction\r\nWe ask\r\nwhy.\r\n\r\n"
    "2 Methods\r\n=====\r\nWe wait.\r\n2.1 Pots\r\nTwo pots \u2013 both full.",
    "a.json": json.dumps(
        {
            "title": "Cold tea",
            "abstractText": "Tea cools.",
            "sections": [
                {"heading": "1 Introduction", "text": "We ask\nwhy."},
                {"heading": "2 Methods", "text": "We wait."},
                {"heading": "2.1 Pots", "text": "Two pots \u2013 both full."},
            ],
        },
        indent=1,
    ),
    "a.jsonl": json.dumps(PAPER),
}


def only_paper(location):
    [paper], _ = read(location)
    return {key: value for key, value in paper.items() if key != "id"}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_paper(write, name):
    read = only_paper(write(name, FILES[name]))
    assert bool(read.pop("tables", None)) == (name in ("a.md", "a.html"))
    assert read == PAPER


def test_rows_of_cohan_et_al_with_and_without_sections(write):
    row = {
        "article_id": "x",
        "abstract_text": ["<S> tea cools . </S>", "<S> slowly . </S>"],
        "article_text": ["a .", "b ."],
    }
    rows = [
        {**row, "section_names": ["one", "two"], "sections": [["a ."], ["b .", "c ."]]},
        {"article": "a . b .", "abstract": "c ."},
    ]
    records, counts = read(write("train.txt", "\n".join(map(json.dumps, rows))))
    assert records == [
        {
            "id": "x",
            "summary": "tea cools . slowly .",
            "sections": [{"heading": "one", "text": "a ."}, {"heading": "two", "text": "b . c ."}],
        },
        {"summary": "c .", "sections": [{"heading": "", "text": "a . b ."}]},
    ]
    assert counts == {"papers without sections, read as one": 1}


def test_line_that_starts_with_a_figure_is_no_heading(write):
    paper = only_paper(write("a.txt", "1 Introduction\nIn all,\n40 Plants were grown\nin pots.\n2 Results\nThey grew."))
    assert [section["heading"] for section in paper["sections"]] == ["1 Introduction", "2 Results"]


def test_two_column_pdf_is_read_in_order_without_its_furniture(tmp_path):
    columns = [
        ["Abstract", "Tea cools in every pot that we tried.", "1 Introduction", "We ask why the tem-"],
        ["perature falls so fast.", "", "Table 1: Not this.", "", "2 Results", "It fell by half in all of the pots."],
    ]
    with rc_context({"pdf.fonttype": 42}), PdfPages(tmp_path / "a.pdf") as pdf:
        for number, page in enumerate([columns, [["Then it stayed there."]]]):
            figure = Figure(figsize=(8, 10))
            figure.text(0.1, 0.97, f"Journal of Tea, page {number}", size=10)
            if not number:
                figure.text(0.3, 0.9, "Cold tea", size=18)
            for side, lines in enumerate(page):
                for row, line in enumerate(lines):
                    figure.text(0.1 + 0.45 * side, 0.8 - 0.018 * row, line, size=10)
            figure.text(0.1, 0.1, "A footnote.", size=7)
            pdf.savefig(figure)
    assert only_paper(tmp_path / "a.pdf") == {
        "title": "Cold tea",
        "summary": "Tea cools in every pot that we tried.",
        "sections": [
            {"heading": "1 Introduction", "text": "We ask why the temperature falls so fast."},
            {"heading": "2 Results", "text": "It fell by half in all of the pots.\n\nThen it stayed there."},
        ],
    }


@pytest.mark.parametrize("heading", [{"weight": "bold"}, {"size": 12}])
def test_style_tells_a_pdfs_headings_and_code_is_left_out(tmp_path, heading):
    code, prose = {"family": "monospace"}, "We ask why the temperature of tea falls so fast."
    lines = [("Introduction", heading), (prose, {}), ("# Warm the pot", code), ("1 Why it cools", {})]
    lines += [("Our own pots", heading), ("Results", {}), (prose, {})]
    with rc_context({"pdf.fonttype": 42}):
        figure = Figure(figsize=(8, 10))
        figure.text(0.3, 0.9, "Cold tea", size=18)
        for row, (line, style) in enumerate(lines):
            figure.text(0.1, 0.8 - 0.04 * row, line, **{"size": 10, **style})
        figure.savefig(tmp_path / "a.pdf")
    assert only_paper(tmp_path / "a.pdf")["sections"] == [
        {"heading": "Introduction", "text": f"{prose}\n\n1 Why it cools"},
        {"heading": "Our own pots", "text": f"Results\n\n{prose}"},
    ]


ABSTRACT = [
    "We show that tea which is left in a pot goes cold, and that it",
    "takes about an hour in most of the rooms that we tried in the",
    "course of a long winter.",
]
BODY = ["Many people have asked why the temperature of their tea falls so fast, and so do we."] * 8


def one_page(path, *paragraphs):
    """Each paragraph is its lines and their style."""
    with rc_context({"pdf.fonttype": 42}):
        figure, height = Figure(figsize=(8, 10)), 0.9
        figure.text(0.3, 0.95, "Cold tea", size=18)
        for lines, style in paragraphs:
            for line in lines:
                figure.text(0.1, height := height - 0.016, line, **{"size": 10, **style})
            height -= 0.02
        figure.savefig(path)
    return path


@pytest.mark.parametrize(
    ("label", "style", "heading"),
    [
        ([], {}, ["1 Introduction"]),
        ([], {"size": 8}, ["Introduction"]),
        (["Summary"], {}, ["Background"]),
        ([], {"weight": "bold"}, []),
    ],
)
def test_abstract_without_a_heading_is_the_summary_and_no_input(tmp_path, label, style, heading):
    authors = ["Ann One, Bo Two and Cy Three of the Department of Hot Drinks, University of the North,"] * 2
    notice = ["Copyright 2020 by the authors, who let anyone copy this as long as it is not changed at all."] * 2
    front = [(authors, {}), (label + ABSTRACT, style), (notice * bool(heading), {}), (heading, {"weight": "bold"})]
    assert only_paper(one_page(tmp_path / "a.pdf", *front, (BODY, {}))) == {
        "title": "Cold tea",
        "summary": " ".join(ABSTRACT),
        "sections": [{"heading": "".join(heading), "text": " ".join(BODY)}],
    }


def test_first_paragraph_that_is_set_like_the_body_is_no_abstract(tmp_path):
    paper = only_paper(one_page(tmp_path / "a.pdf", (ABSTRACT, {}), (BODY, {}), (["Results"], {}), (BODY, {})))
    assert "summary" not in paper
    assert paper["sections"][0]["text"].startswith(ABSTRACT[0])


def test_latex_appendix_is_named_as_one(write):
    paper = only_paper(write("a.tex", latex(r"\section{Results} It fell. \appendix \section{Proofs} It must.")))
    assert [section["heading"] for section in paper["sections"]] == ["Results", "Appendix: Proofs"]


def test_damaged_pdf_is_refused(write):
    with pytest.raises(InputError, match="damaged or locked"):
        read(write("a.pdf", b"%PDF-1.4\n\xff\0 no more"))


def latex(body, preamble=""):
    return f"\\documentclass{{article}}{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}"


def test_latex_folder_is_one_paper(write, tmp_path):
    write("p/main.tex", latex(r"\input{parts/one} \input{gone} \includegraphics{plot}"))
    write("p/parts/one.tex", r"\section{Results} It \input parts/two.tex")
    write("p/parts/two.tex", "fell by 5\\%.")
    for name in ("refs.bib", "plot.pdf", "main.pdf"):
        write(f"p/{name}", b"\0")
    records, counts = read(tmp_path / "p")
    assert records == [{"id": "main.tex", "sections": [{"heading": "Results", "text": "It fell by 5%."}]}]
    assert sorted(counts.values()) == [1, 5]


@pytest.mark.parametrize(
    ("body", "preamble", "message"),
    [
        (r"\input{../private}", "", "outside the paper's folder"),
        (r"\input{link}", "", "outside the paper's folder"),
        (r"\input{main}", "", "brings itself in"),
        (r"\a", r"\def\a{" + r"\a" * 50 + "}", "expand without end"),
        ("{" * 5000, "", "nested too deeply"),
    ],
)
def test_latex_cannot_leave_its_folder_or_run_away(write, tmp_path, body, preamble, message):
    path = write("p/main.tex", latex(body, preamble))
    (tmp_path / "p/link.tex").symlink_to(write("private.tex", "Not for reading."))
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("kind", "count"), [("jats", 4), ("grobid_tei", 3), ("latex", 3), ("markdown", 4), ("science_parse", 4)]
)
def test_real_papers_are_plain_text_with_an_abstract(real_data, kind, count):
    papers, _ = read(real_data / "papers/raw_formats" / kind)
    assert len(papers) == count
    assert sum("summary" in paper and 4 <= len(paper["sections"]) <= 15 for paper in papers) >= count - 1
    text = " ".join(section["text"] for paper in papers for section in paper["sections"])
    assert not re.search(r"\\(cite|section|begin)|</?(p|xref|italic)>|formula-not-decoded|&amp;", text)


def test_abstracts_in_the_body_are_taken_out_and_counted(real_data):
    papers, counts = read(real_data / "papers/acl_scisummnet/abstract_in_body.jsonl.gz")
    assert counts == {"papers whose abstract stood in the body, and was taken out": 100}
    assert not any(paper["summary"][:150] in section["text"] for paper in papers for section in paper["sections"])


def test_roles_agree_with_the_publishers(real_data):
    config = SectionLEDConfig()
    ours = {**{role: role for role in config.roles[:-1]}, "introduction": "intro", "conclusions": "conclusion"}
    ours |= {"materials|methods": "methods", "method": "methods"}
    agree = []
    for path in (real_data / "papers/pmc_trials").glob("*.jsonl.gz"):
        for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            for heading, kind in zip(row["section_names"], row["section_types"], strict=True):
                if role := ours.get((kind or "").lower()):
                    agree.append(role_of(heading, config.role_patterns, config.boilerplate_pattern, "other") == role)
    assert (sum(agree), len(agree)) == (2865, 2958)
