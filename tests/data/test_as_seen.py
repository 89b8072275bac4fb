"""Documents are read as a person sees them: tables, raised, struck and hidden text, forms, columns and places."""

import io
import zipfile

import pytest

from hier_hf.data.io.blocks import Block, joined, parts_of, plain_blocks, table_rows
from hier_hf.data.io.pdf import pdf_blocks
from hier_hf.data.io.source import Source

from ..support import reader

read_documents = reader("hier-document")
VANS = ["Van: Pebble; Deposit: £150; Seats: 2", "Van: Summit; Deposit: £550; Seats: 9"]
STRUCK, HIDDEN = "pieces of struck text, left out", "pieces of hidden text, left out"


def seen(path):
    [record], counts = read_documents(path)
    return record["text"].split("\n\n"), counts


@pytest.mark.parametrize(
    ("before", "raised", "expected"),
    [
        ("It costs £25", "1", "It costs £25"),
        ("since 2019", "3", "since 2019"),
        ("as others found", "4,5", "as others found"),
        ("2 x 10", "5", "2 x 10⁵"),
        ("3 x 10", "-4", "3 x 10⁻⁴"),
        ("40 m", "2", "40 m²"),
        ("5 mg/litre", "\u22121", "5 mg/litre⁻¹"),
        ("Ca", "2+", "Ca²⁺"),
        ("the 3", "rd", "the 3rd"),
        ("2", "k", "2^k"),
    ],
)
def test_power_stays_one_and_a_notes_mark_goes(before, raised, expected):
    assert joined([(before, False), (raised, True)]) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["Van", "Deposit"], ["Pebble", "£150"]], ["Van: Pebble; Deposit: £150"]),
        ([["Club", "Chess Circle"], ["Room", "Hall"]], ["Club: Chess Circle", "Room: Hall"]),
        ([["2", "short", "major"], ["4", "long", "offset"]], ["2: short; major", "4: long; offset"]),
        ([["", "2023", "2024"], ["Sales", "5", ""]], ["Sales; 2023: 5"]),
        ([["Vans"] * 3, ["Van", "Deposit", "Seats"], ["Pebble", "£150", "2"]], ["Vans", VANS[0]]),
    ],
)
def test_row_keeps_its_headers_and_labels_their_values(rows, expected):
    assert list(table_rows(rows)) == expected


PAGE = """<!doctype html>
<html><head><style>.old{text-decoration:line-through}
@media print{.shown{display:none}}
</style></head><body><h1>Hire</h1>
<p class="shown">The rent is <del>£80</del> <ins>£95</ins><sup><a href="#n">1</a></sup>.</p>
<p><span class="old">Dogs are welcome.</span></p><p style="display: none">Draft.</p>
<table border="1" style="border-collapse: collapse"><tr><th rowspan="2">City</th><th colspan="2">Limit</th></tr>
<tr><th>Hotel</th><th>Meals</th></tr><tr><td rowspan="2">Leeds</td><td>£90</td><td>£20</td></tr>
<tr><td>£99</td><td>£25</td></tr></table><p>A flask holds 10<sup>6</sup> cells.</p>"""
LIMITS = ["City: Leeds; Limit Hotel: £90; Limit Meals: £20", "City: Leeds; Limit Hotel: £99; Limit Meals: £25"]


def test_page_has_its_merged_cells_and_no_struck_or_hidden_text(write):
    layout = '<table><tr><td><h2>News</h2><p>None.</p></td><td><input type="checkbox" checked>Rack</td></tr></table>'
    texts, counts = seen(write("a.html", PAGE + layout))
    assert texts == ["Hire", "The rent is £95.", *LIMITS, "A flask holds 10⁶ cells.", "News", "None.", "☒ Rack"]
    assert counts == {STRUCK: 2, HIDDEN: 1}


def test_markdown_leaves_no_markup(write):
    page = "It is ~~£80~~ **£95**[^1].\n\n[^1]: Since May.\n\n- [x] Rack\n\n"
    page += "|Van|Deposit|Seats|\n|-|-|-|\n|Pebble|£150|2|\n"
    assert seen(write("a.md", page))[0] == ["It is £95.", "Since May.", "☒ Rack", VANS[0]]


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def row(*cells):
    return (
        "<w:tr>"
        + "".join(f"<w:tc>{cell if '<' in cell else f'<w:p>{run(cell)}</w:p>'}</w:tc>" for cell in cells)
        + "</w:tr>"
    )


@pytest.mark.parametrize(
    "space",
    [
        "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
        "http://purl.oclc.org/ooxml/wordprocessingml/main",
    ],
)
def test_word_file_in_either_form(write, space):
    note = '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:footnoteReference w:id="2"/></w:r>'
    body = [
        f"<w:p>{run('The fee is £25')}{note}{run(' at the desk.')}{run(' Check this.', '<w:vanish/>')}</w:p>",
        "<w:p>"
        + run("Give ")
        + run("30", '<w:rStyle w:val="Gone"/>')
        + run(" 60 days.", '<w:strike w:val="0"/>')
        + "</w:p>",
        f"<w:tbl>{row('Van', 'Deposit', 'Seats')}{row('Pebble', '£150', '2')}",
        row("<w:tcPr><w:vMerge/></w:tcPr><w:p/>", "£160", "3") + "</w:tbl>",
    ]
    parts = {
        "document": f"<w:body>{''.join(body)}</w:body>",
        "styles": '<w:style w:styleId="Gone"><w:rPr><w:strike/></w:rPr></w:style>',
        "footnotes": f'<w:footnote w:id="2"><w:p>{run("It was £20.")}</w:p></w:footnote>',
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        for name, inside in parts.items():
            archive.writestr(f"word/{name}.xml", f'<w:{name} xmlns:w="{space}">{inside}</w:{name}>')
    texts, counts = seen(write("a.docx", content.getvalue()))
    assert texts == [
        "The fee is £25 at the desk.",
        "It was £20.",
        "Give 60 days.",
        VANS[0],
        "Van: Pebble; Deposit: £160; Seats: 3",
    ]
    assert counts == {STRUCK: 1, HIDDEN: 1}


def pdf(*pages, extra=""):
    """Each page is its drawing commands."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for commands in pages:
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}/Contents {len(objects) + 2} 0 R{extra}>>"
        )
        objects.append(f"<</Length {len(commands)}>>\nstream\n{commands}\nendstream")
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode("cp1252")


def at(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


def grid(rows, xs, top=700, step=14):
    return "".join(at(x, top - step * n, cell) for n, own in enumerate(rows) for x, cell in zip(xs, own, strict=False))


NOTICE = at(50, 700, "The last ferry leaves at 21:40.")


@pytest.mark.parametrize(
    "content",
    [
        b"HTTP/1.1 200 OK\r\n\r\n" + pdf(NOTICE),
        pdf(NOTICE, extra="/Rotate 90"),
        pdf(f"0 1 -1 0 800 0 cm {NOTICE}"),
        pdf(NOTICE, extra="/Rotate 180"),
    ],
    ids=["preamble", "turned", "sideways", "upside down"],
)
def test_pdf_is_read_however_it_starts_or_is_turned(write, content):
    assert seen(write("a.pdf", content)) == (["The last ferry leaves at 21:40."], {})


def test_pdf_table_without_rules_keeps_its_header_over_pages():
    header, xs = ["Van", "Deposit", "Seats"], [50, 150, 250]
    pages = grid([header, ["Pebble", "£150", "2"]], xs, top=100), grid([header, ["Summit", "£550", "9"]], xs)
    assert pdf_blocks(Source("a.pdf", io.BytesIO(pdf(*pages)))) == [
        Block(text, "row", 0, page) for page, text in enumerate(VANS, 1)
    ]


def test_pdf_columns_that_are_set_row_by_row_stay_apart(write):
    left = ["Members may borrow a ladder for", "up to nine days, and must bring", "it back both clean and dry."]
    right = ["The repair cafe opens on the", "first Saturday of each month at", "ten in the morning, or so."]
    assert seen(write("a.pdf", pdf(grid(zip(left, right, strict=True), [50, 300]))))[0] == [
        " ".join(left),
        " ".join(right),
    ]


def test_pdf_manuscript_loses_its_line_numbers_and_keeps_its_paragraph(write):
    lines = [
        "We planted them in four rows and followed a total of",
        "96 trees for two summers, of which a half were given",
        "straw.",
    ]
    assert seen(write("a.pdf", pdf(grid(enumerate(lines, 10), [20, 60], step=24))))[0] == [" ".join(lines)]


def test_pdf_form_has_each_value_beside_its_label(write):
    fields = "<</Subtype/Widget/FT/Tx/V(5 hours)/Rect[200 695 300 712]>>"
    fields += "<</Subtype/Widget/FT/Btn/AS/Yes/Rect[50 668 60 678]>>"
    page = at(50, 700, "Length of the hire:") + at(66, 670, "Kitchen")
    assert seen(write("a.pdf", pdf(page, extra=f"/Annots[{fields}]")))[0] == [
        "Length of the hire: 5 hours",
        "☒ Kitchen",
    ]


def test_page_that_a_browser_printed_reads_as_the_page(browser, tmp_path):
    page = browser.new_page()
    page.set_content(PAGE.replace("@media print", "@media tv"))
    page.pdf(path=tmp_path / "a.pdf")
    page.close()
    texts, counts = seen(tmp_path / "a.pdf")
    assert texts == ["Hire", "The rent is £95.", *LIMITS, "A flask holds 10⁶ cells."]
    assert counts == {STRUCK: 2}


def test_parts_have_their_headings_and_no_references():
    text = "Staff rules\n\nLeave\nStaff get 27 days of leave in each year."
    text += "\n\nBring these:\n\nA coat\n\nBoots\n\nBoth are checked."
    text += "\n\nReferences\n----------\nWe ask for two, from your last employers."
    text += "\n\n5 References\n\nOak, A. (2019). Leave. Leeds."
    parts = parts_of(plain_blocks(text), "hr/depot_handbook.txt")
    assert [(part["subject"], part["text"].count("\n\n") + 1) for part in parts] == [
        ("depot handbook: Staff rules: Leave", 5),
        ("depot handbook: Staff rules: References", 1),
    ]
