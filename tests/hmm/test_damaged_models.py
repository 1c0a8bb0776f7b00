"""A saved model with any one value lost either works or is refused in our own words."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hmm_data import COUNTS, counts

import movestate as ms


def places(node):
    """Each container, with its keys or its first position."""
    for key in list(node) if isinstance(node, dict) else range(min(1, len(node))) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def damaged_copies(text, path):
    saved = json.loads(text)
    for container, key in places(saved):
        if (kept := container[key]) is not None:
            container[key] = None
            path.write_text(json.dumps(saved))
            yield path
            container[key] = kept


def test_any_change_is_refused_but_not_a_new_layout(tmp_path):
    ms.HMM(COUNTS).fit(counts(), starts=1).save(path := tmp_path / "model.json")
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text), sort_keys=True, indent=4))
    assert ms.load(path).n_states == 2
    for copy in damaged_copies(text, path):
        with pytest.raises(ms.ModelError, match="damaged"):
            ms.load(copy)


def test_a_damaged_file_of_format_1_gives_no_traceback(tmp_path):
    whole, worked = (Path(__file__).parent / "saved/version_1.json").read_text(), []
    for copy in damaged_copies(whole, tmp_path / "model.json"):
        worked.append(False)
        with suppress(ms.MovestateError):
            worked[-1] = bool(repr(ms.load(copy)))
    assert 0 < sum(worked) < len(worked)
