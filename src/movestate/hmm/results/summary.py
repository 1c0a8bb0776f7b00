from typing import Any

from movestate.hmm import summary


def specification(fit: Any) -> str:
    return summary.specification(fit.model)


def overview(fit: Any, *cell: Any) -> Any:
    return summary.overview(fit.parameters(), *cell)


def remarks(fit: Any) -> list[str]:
    return [finding.sentence for finding in fit.findings() if not finding.is_doubt]
