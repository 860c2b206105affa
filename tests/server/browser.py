"""Headless Chromium, and the status page as a user meets it."""

import os
import shutil

from tests.server.support import unavailable
from tests.support.control_plane import wait_until

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--window-size=1400,1500",
)


def start_chromium(profile):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not (driver := shutil.which("chromedriver")):
        unavailable("chromium and chromedriver are not both on PATH")
    try:
        from selenium import webdriver
    except ImportError:
        unavailable("selenium is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if as_root else [])):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, server, fragment=""):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(f"{server.url}/moto-kwok/{fragment}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Read in one go, since the page redraws itself."""
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.innerText)"
        return self.driver.execute_script(script, selector)

    def wait_for(self, selector, words):
        wait_until(lambda: any(words in text for text in self.texts(selector)), f"{words!r} in {selector}")

    def submit(self, form, **fields):
        for name, value in fields.items():
            self.find(f"{form} [name={name}]").send_keys(value)
        self.find(f"{form} button").click()
