#!/usr/bin/env python
"""The `memoryhub` command, under Django's usual name."""

from memoryhub.cli.main import main

if __name__ == "__main__":
    main()
