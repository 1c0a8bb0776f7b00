"""Pieces of sentences that messages share."""

from collections.abc import Iterable, Sequence


def option(name: str, value: str) -> str:
    """An option as it is spelled in Python and on the command line."""
    typed = f'"{value}"' if " " in value or "%" in value else value
    return f'{name}="{value}" (--{name.replace("_", "-")} {typed})'


def counted(n: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("x") else "s")
    return f"{n:,} {noun if n == 1 else plural}"


def joined(parts: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def listed(items: Iterable[object], most: int = 8) -> str:
    names = [repr(str(item)[:60]) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
