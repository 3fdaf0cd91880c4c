"""The console, used as a browser without scripts would use it."""

import html
import re
from contextlib import contextmanager

import httpx

from tests.support.service import ADMIN_KEY

HOSTILE = '<script>alert(1)</script>/../月湾 "&'


def token_of(page):
    return re.search(r'name="token" value="(\w+)"', page.text)[1]


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class Console(httpx.Client):
    def sign_in(self, key, **fields):
        return self.post(
            "/console/sign-in", data={"key": key, "token": token_of(self.get("/console/sign-in"))} | fields
        )

    def submit(self, address, **fields):
        return self.post(address, data={"token": token_of(self.get("/console/sign-in"))} | fields)


@contextmanager
def signed_in(url, key=ADMIN_KEY):
    with Console(base_url=url, timeout=60) as console:
        assert console.sign_in(key).status_code == 303
        yield console
