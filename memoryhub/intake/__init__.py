"""The write path: validate, embed, screen, admit, record."""
