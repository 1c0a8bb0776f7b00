"""A saved pooled fit: the saved model of each drawn path, so that the error of positions is kept."""

from os import PathLike

from movestate.hmm.model import HMM
from movestate.hmm.storage import from_json, to_json
from movestate.imputation.solution import PooledSolution
from movestate.results.findings import Finding
from movestate.results.saving import header, optima_from_json, optima_to_json, reading, write_json

FORMAT = "movestate pooled model"
FORMAT_VERSION = 1


def save(solution: PooledSolution, path: str | PathLike[str]) -> None:
    saved = {
        "optima": optima_to_json(solution.outcome.optima),
        "findings": solution.findings,
        "parts": [to_json(part) for part in solution.named_parts()],
    }
    write_json(header(FORMAT, FORMAT_VERSION) | saved, path)


def read(path: str | PathLike[str]) -> PooledSolution:
    with reading(path, FORMAT, FORMAT_VERSION, "pooled model") as saved:
        parts = [from_json(part, path, HMM) for part in saved["parts"]]
        if len(parts) < 2:
            raise ValueError("there is nothing to pool")
        return PooledSolution.of(
            parts, optima_from_json(saved["optima"]), {}, [Finding(*each) for each in saved["findings"]]
        )
