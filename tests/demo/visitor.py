"""Someone at the demo's page, and a program at its routes."""

import json
import re
from pathlib import Path

import pandas
from huggingface_hub.utils import httpx
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def call_route(address, name, *data):
    """The page and the download, as a client of its own gets them."""
    with httpx.Client(base_url=f"{address.rstrip('/')}/gradio_api/call/", timeout=120) as client:
        event = client.post(name, json={"data": data}).json()["event_id"]
        return json.loads(client.get(f"{name}/{event}").text.rpartition("\ndata: ")[2])


class Visitor:
    def __init__(self, browser, address, width=1280, **settings):
        self.page, self.alerts = browser.new_page(viewport={"width": width, "height": 844}, **settings), []
        self.page.set_default_timeout(60_000)
        self.page.on("dialog", lambda dialog: (self.alerts.append(dialog.message), dialog.dismiss()))
        self.page.goto(address)

    def open(self, title):
        self.page.get_by_role("tab", name=title).click()
        self.tab = self.page.locator(f"#{title.lower()}")
        self.results, self.text = self.tab.locator(".hh-results"), self.tab.locator("textarea").first
        self.status, self.outdated = self.tab.locator(".hh-status"), self.tab.get_by_text("for an earlier input")
        self.button = self.tab.get_by_role("button", name="Run", exact=True)
        self.picker = self.tab.get_by_label("The column with the text")
        return self

    def fresh(self, title):
        """The tab as it opens."""
        self.open(title).text.clear()  # Its coming back shows that the server has replied.
        self.tab.get_by_role("button", name="Example:").first.click()
        expect(self.text).not_to_be_empty()
        expect(self.tab.locator(".hh-upload .file-preview")).to_have_count(0)
        expect(self.picker).to_be_hidden()
        return self

    def field(self, label):
        return self.tab.get_by_role("textbox", name=re.compile(f"^{label}"))

    def upload(self, *paths):
        self.tab.locator(".hh-upload input[type=file]").set_input_files(paths)
        expect(self.tab.locator(".hh-upload .file-preview")).to_be_visible()
        if paths[0].endswith(".csv"):
            expect(self.picker).not_to_have_value("")

    def example(self, title):
        """One that has files."""
        self.tab.get_by_role("button", name=f"Example: {title}", exact=True).click()
        expect(preview := self.tab.locator(".hh-upload .file-preview")).to_be_visible()
        if ".csv" in preview.text_content().replace(" ", ""):
            expect(self.picker).not_to_have_value("")
        return self

    def run(self, status="Done."):
        """Press Run, and wait for the results of what the page now shows."""
        with self.page.expect_response("**/queue/join*"):
            self.button.click()
        self.wait(status)

    def wait(self, status="Done."):
        expect(self.status).to_have_text(status)
        expect(self.outdated).to_be_hidden()

    def download(self, name):
        with self.page.expect_download() as started:
            self.tab.locator(f"a[download='{name}']").click()
        return Path(started.value.path())

    def table(self, name):
        return pandas.read_csv(self.download(name), dtype=str, keep_default_na=False)

    def distance(self, upper, lower):
        return lower.bounding_box()["y"] - upper.bounding_box()["y"]
