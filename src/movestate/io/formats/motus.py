"""A Motus database, which is an SQLite file."""

import sqlite3
from contextlib import closing
from pathlib import PurePath
from urllib.parse import quote

import pandas as pd

from movestate.common.errors import DataError
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.io.names import columns_for

_ROLES = """tag detection_time signal receiver receiver_lon receiver_lat bearing antenna_type run_length motus_filter
    ambiguous_tag"""


def read_motus(path: PurePath) -> pd.DataFrame:
    """The columns of the `alltags` view that locating needs."""
    try:
        with closing(sqlite3.connect(read_only_uri(path), uri=True)) as database:
            names = [column[0] for column in database.execute("SELECT * FROM alltags LIMIT 0").description]
            wanted = dict.fromkeys(name for role in _ROLES.split() for name in columns_for(names, role))
            selection = ", ".join('"' + name.replace('"', '""') + '"' for name in wanted)
            table = pd.read_sql(f"SELECT {selection} FROM alltags LIMIT {MAX_ROWS + 1}", database)
    except (sqlite3.Error, pd.errors.DatabaseError) as error:
        raise DataError(f"It cannot be read as a Motus database: {error}.") from error
    check_limit(len(table), MAX_ROWS, "Detections", "Export some of the tags to a CSV file.")
    return table


def read_only_uri(path: PurePath) -> str:
    """SQLite allows no host in a URI, so the server of a Windows share stays in the path, after an empty host."""
    absolute = path.as_posix()
    return f"file://{'' if absolute.startswith('/') else '/'}{quote(absolute, safe='/:')}?mode=ro"
