"""On Windows, output that goes to a file or a pipe has the locale's code page."""

import io
import sys

from hier_hf.cli import app


def test_redirected_output_is_utf8_whatever_the_code_page(run, write, monkeypatch):
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    rows = "text,aspect,label\nGood tea,tea,positive\nČaj,káva ☕,negative\n"
    app(["evaluate", str(run), write("评论.csv", rows), "--skip-invalid"], standalone_mode=False)
    assert "评论.csv: 1 labelled items" in streams["stdout"].buffer.getvalue().decode()
    assert "káva ☕" in streams["stderr"].buffer.getvalue().decode()
