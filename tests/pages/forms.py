"""Sending a page's forms as a browser would, and reading the messages that follow."""

import re
from html import unescape


def form_of(page, action, *, having=""):
    """The address and the hidden fields of the first form with `action` in its address, and `having` in its body."""
    forms = re.findall(rf'<form[^>]* method="post" action="([^"]*{action}[^"]*)"(.*?)</form>', page, re.S)
    address, body = next(form for form in forms if having in form[1])
    return unescape(address), dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', body))


def submit(browser, form, **fields):
    """The page that it leads to."""
    address, hidden = form
    return browser.post(address, hidden | fields, follow=True).text


def toasts(page):
    return page.split('id="toasts"')[1].split("<template")[0]


def said(page):
    return [unescape(message) for message in re.findall(r"<span>(.*?)</span>", toasts(page), re.S)]


def undo_key(page):
    """The form that `z` would send."""
    return form_of(toasts(page), "undo", having='data-key="z"')
