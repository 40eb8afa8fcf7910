"""The text that Chromium lays out for a page, to check ours against. The page can load nothing."""

from contextlib import contextmanager

from bayesmilter.classifier.features.words import opening
from bayesmilter.mail.html import Budget, render
from bayesmilter.mail.message import parse
from bayesmilter.mail.text import decode_text, decode_transfer
from bayesmilter.mail.view import view_of
from tests.lab.browser import chromium

# innerText knows `display` and `visibility`. The rest is measured on the boxes as laid out.
_READABLE = """() => {
  const walker = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
  const gone = [];
  const numbers = colour => colour.match(/[\\d.]+/g).map(Number);
  for (let node; node = walker.nextNode();) {
    if (!node.data.trim()) continue;
    const range = document.createRange(); range.selectNode(node);
    const box = range.getBoundingClientRect(), own = getComputedStyle(node.parentElement);
    const ink = numbers(own.webkitTextFillColor);
    let hidden = parseFloat(own.fontSize) < 3.5 || box.right < 0 || box.bottom < 0 || ink[3] === 0;
    let paper = null, escaped = false;
    for (let e = node.parentElement; e; e = e.parentElement) {
      const style = getComputedStyle(e), room = e.getBoundingClientRect();
      const clips = style.overflow !== "visible" && style.display !== "inline" && !escaped;
      hidden ||= style.opacity < 0.08 || (clips && Math.min(room.width, room.height) < 3.5);
      escaped ||= style.position === "absolute";
      if (style.backgroundImage !== "none" || style.textShadow !== "none") paper ??= [];
      if (numbers(style.backgroundColor)[3] !== 0) paper ??= numbers(style.backgroundColor);
    }
    paper ??= [255, 255, 255];
    if (hidden || [0, 1, 2].every(n => Math.abs(ink[n] - paper[n]) < 20)) gone.push(node);
  }
  gone.forEach(node => node.data = " ");
  return document.body.innerText;
}"""


@contextmanager
def browser_tab():
    with chromium() as browser:
        context = browser.new_context(
            java_script_enabled=False, offline=True, viewport={"width": 1024, "height": 768}
        )
        context.route("**/*", lambda route: route.abort())
        yield context.new_page()


def pages_in(paths):
    for path in paths:
        for part, _ in view_of(parse(path.read_bytes())).shown:
            if part.form == "html":
                data = decode_transfer(part.content[part.start : part.end], part.declared.encoding)
                yield decode_text(data, part.declared.charset)


def text_in_browser(tab, html):
    # The policy stops every load before it is asked for, and `refresh` would leave the page.
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    tab.route(
        "http://127.0.0.1/page",
        lambda route: route.fulfill(
            body=html.replace("refresh", "re-fresh").encode("utf-8", "replace"),
            headers={"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy},
        ),
        times=1,
    )
    tab.goto("http://127.0.0.1/page")
    return tab.evaluate(_READABLE)


def both_readings(tab, html):
    """The distinct words that Chromium shows, and those that we read."""
    ours = render(html.replace("refresh", "re-fresh"), Budget()).text
    return [set(opening(text, 10**6).words) for text in (text_in_browser(tab, html), ours)]
