"""The time and memory that a large GeoTIFF takes to serve fixes that are scattered all over it.

    python benchmarks/rasters.py [--side 32768] [--fixes 1000000]

The default writes a temporary file of 4.3 GB, once in tiles and once in strips.
"""

import argparse
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio
from pyproj import Transformer
from rasterio.transform import Affine

import movestate as ms

CORNER = Affine(10, 0, 4e5, 0, -10, 5.6e6)


def write(path, side, tiled):
    shape = {"height": side, "width": side, "count": 1, "dtype": "float32", "tiled": tiled, "BIGTIFF": "YES"}
    with (
        rasterio.Env(GDAL_CACHEMAX=64),
        rasterio.open(path, "w", "GTiff", crs=32632, transform=CORNER, **shape) as file,
    ):
        for top in range(0, side, 256):
            rows = np.arange(top, min(top + 256, side), dtype=np.float32)[:, None]
            file.write(7 * rows + np.arange(side, dtype=np.float32), 1, window=((top, top + len(rows)), (0, side)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=32_768)
    parser.add_argument("--fixes", type=int, default=1_000_000)
    options = parser.parse_args()
    rows, columns = np.random.default_rng(0).integers(0, options.side, (2, options.fixes))
    lon, lat = Transformer.from_crs(32632, 4326, always_xy=True).transform(
        4e5 + 10 * columns + 5, 5.6e6 - 10 * rows - 5
    )
    for tiled in (True, False):
        with TemporaryDirectory() as folder:
            write(path := Path(folder, "large.tif"), options.side, tiled)
            start = time.process_time()
            values = ms.add_raster(pd.DataFrame({"lon": lon, "lat": lat}), "value", path)["value"]
            seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            right, size = np.mean(values == 7 * rows + columns), path.stat().st_size / 1e9
            print(f"{size:.1f} GB, {tiled=}: {seconds:.1f} CPU s, peak {peak:.2f} GB, {right:.0%} of values right")


if __name__ == "__main__":
    main()
