"""Headless Chromium that talks to nothing but the page that it is sent to."""

import os
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.lab.basics import program

_QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=path, args=_QUIET, chromium_sandbox=os.geteuid() != 0
        )
        yield browser
        browser.close()


def log_in(page, base, password):
    page.goto(base)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="Overview").wait_for()


def press(page, button, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("button", name=button, exact=True).click()


def follow(page, link):
    with page.expect_navigation():
        page.get_by_role("link", name=link, exact=True).click()
