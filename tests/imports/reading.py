"""Making files to import, and reading what came of them."""

import io
import sqlite3
import zipfile
from contextlib import closing

from openpyxl import Workbook


def stored(hub, *fields):
    return [tuple(memory[field] for field in fields) for memory in hub.admin.items("/memories")]


def counts(report):
    return report["read"], report["created"], report["duplicates"], [error["line"] for error in report["errors"]]


def workbook(**sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def database(table, columns, rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        connection.commit()
        return connection.serialize()
