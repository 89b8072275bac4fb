import sys

from hier_hf.data.formats import formats_of, reviews

from ..support import reader

LAYOUT = """
from ...io.reading import Format, by_line, converted

FORMAT = Format(
    "starred",
    lambda source, reading: source.head.startswith("* "),
    lambda source, reading: converted(by_line(source), lambda line: line.removeprefix("* ")),
)
"""


def test_new_layout_is_one_new_file(write, tmp_path, monkeypatch, request):
    write("layouts/starred.py", LAYOUT)
    monkeypatch.setattr(reviews, "__path__", [*reviews.__path__, str(tmp_path / "layouts")])
    request.addfinalizer(lambda: (formats_of.cache_clear(), sys.modules.pop(f"{reviews.__name__}.starred")))
    formats_of.cache_clear()
    assert reader("hag-moe")(write("list.txt", "* Good tea\n"))[0] == [{"text": "Good tea"}]
