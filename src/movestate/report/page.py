"""What any report is made of, and its HTML."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from movestate import __version__
from movestate.report.blocks import Block
from movestate.report.verdict import Verdict


class Card(NamedTuple):
    """One state at a glance."""

    label: str
    share: str
    facts: list[str]


@dataclass
class Page:
    title: str | None
    headline: str
    lead: str
    explorer: dict[str, Any]
    cards: list[Card] = field(default_factory=list)
    verdict: Verdict | None = None
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def html(self) -> str:
        loader = PackageLoader("movestate.report", "assets")
        environment = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return environment.get_template("report.html").render(page=self, asset=_asset, version=__version__)


def _asset(name: str) -> str:
    return files("movestate.report").joinpath("assets", *name.split("/")).read_text("utf-8")
