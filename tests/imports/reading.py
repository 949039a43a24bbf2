"""Making files to import, and reading what came of them."""

import io
import re
import sqlite3
import zipfile
from contextlib import closing

from openpyxl import Workbook


def stored(hub, *fields):
    return [tuple(memory[field] for field in fields) for memory in hub.admin.items("/memories")]


def counts(report):
    return report["read"], report["created"], report["duplicates"], [error["line"] for error in report["errors"]]


def words(browser, address):
    page = browser.get(address).content.decode()
    assert "<img src=x" not in page
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def seen(browser, address):
    return {"seen": re.search(r'name="seen" value="(.*?)"', browser.get(address).content.decode())[1]}


def workbook(merged=(), **sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def database(table, columns, rows, **others):
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, (names, values) in {table: (columns, rows), **others}.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(names)})")
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(names))})", values)
        connection.commit()
        return connection.serialize()
