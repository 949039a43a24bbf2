"""Importing files. `formats.py` lists the formats, and `readers/` reads them."""
