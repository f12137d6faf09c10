"""Open an HTML file or a URL in Chromium, set in DejaVu Sans, the widest usual default font.

with open_page(path) as page:
    assert page.faults(390) == page.faults_in_print() == []
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager

import pytest

needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("pdftotext")),
    reason="needs Chromium and Poppler",
)
PRINTED_WIDTH = 688
"""A4 less the margins, in pixels. Letter is wider and shorter, so sheets are counted on that."""
SET_FONT = "document.documentElement.style.fontFamily = 'DejaVu Sans'"
FIND_FAULTS = """(() => {
  const faults = [], root = document.documentElement, range = document.createRange();
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth} px wide`);
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentElement, text = texts.currentNode.data.trim();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (!text || !box.width) continue;
    const matrix = parent.getScreenCTM?.() ?? {a: 1, b: 0};
    const size = parseFloat(getComputedStyle(parent).fontSize) * Math.hypot(matrix.a, matrix.b);
    if (size < 10) faults.push(`${size.toFixed(1)} px text: ${text}`);
    const broken = /^[-\u2212+$\\d,.%]{1,20}$/.test(text) && range.getClientRects().length > 1;
    if (broken) faults.push(`broken number: ${text}`);
    for (let frame = parent; frame; frame = frame.parentElement) {
      const clips = getComputedStyle(frame).overflowX != "visible";
      if (!clips && !frame.matches("main, td, th, .card")) continue;
      const edge = frame.getBoundingClientRect();
      const beyond = [edge.left - box.left, box.right - edge.right];
      if (clips) beyond.push(edge.top - box.top, box.bottom - edge.bottom);
      if (Math.max(...beyond) > 1) faults.push(`outside its ${frame.localName}: ${text}`);
    }
  }
  for (const chart of document.querySelectorAll("svg")) {
    const labels = [...chart.querySelectorAll("text")];
    labels.forEach((label, i) => labels.slice(0, i).forEach(other => {
      const a = label.getBoundingClientRect(), b = other.getBoundingClientRect();
      if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
        faults.push(`${label.textContent} overlaps ${other.textContent}`);
    }));
  }
  return [...new Set(faults)];
})()"""


class Page:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, browser, path):
        self._browser, self._unread, self._session = browser, b"", {}
        self.console = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Log.enable")
        self._call("Page.enable")
        self._call("Page.navigate", url=path if isinstance(path, str) else path.resolve().as_uri())
        self.wait_for("document.readyState == 'complete' && location.protocol != 'about:'")
        self.evaluate(SET_FONT)

    def _call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self._session}
        self._browser.stdin.write(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                received = self._browser.stdout.read(1 << 20)
                assert received, "Chromium has stopped"
                self._unread += received
            text, self._unread = self._unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("method") == "Log.entryAdded":
                self.console.append(message["params"]["entry"]["text"])
            if "id" in message:
                assert "error" not in message, message
                return message["result"]

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, script):
        deadline = time.monotonic() + 60
        while not self.evaluate(script):
            assert time.monotonic() < deadline, script
            time.sleep(0.02)

    def _lay_out(self, width, media="screen"):
        self._call("Emulation.setEmulatedMedia", media=media)
        size = {"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)

    def faults(self, width, media="screen"):
        """Sideways scroll, and text that is under 10 px, cut off, broken or overlapping."""
        self._lay_out(width, media)
        return self.evaluate(FIND_FAULTS)

    def faults_in_print(self):
        return self.faults(PRINTED_WIDTH, "print")

    def screenshot(self, width):
        """The whole page as a PNG."""
        self._lay_out(width)
        return base64.b64decode(
            self._call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
        )

    def pdf(self):
        self._lay_out(PRINTED_WIDTH, "print")
        return base64.b64decode(self._call("Page.printToPDF")["data"])

    def sheets(self):
        """The text of each printed sheet."""
        command = ["pdftotext", "-raw", "-", "-"]
        text = subprocess.run(command, input=self.pdf(), capture_output=True, check=True).stdout
        return [" ".join(x.split()) for x in text.decode().replace("ﬁ", "fi").split("\f")]


@contextmanager
def open_page(path):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium takes its pipes as file descriptors 3 and 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        command += ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        command += ["--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"]
        command += ["--disable-background-networking", "--disable-component-update"]
        command += ["--disable-sync"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(command, **pipes) as browser:
            try:
                yield Page(browser, path)
            finally:
                browser.terminate()
