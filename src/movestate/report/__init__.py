"""Results for other people and other programs: a self-contained HTML report, and GeoJSON."""

from movestate.report.writing import write_geojson, write_report

__all__ = ["write_geojson", "write_report"]
