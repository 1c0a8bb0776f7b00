"""The `movestate` command. It reads options and writes files; the statistics are the library's."""

from movestate.cli.commands import main

__all__ = ["main"]
