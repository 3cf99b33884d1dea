"""The Python call of `lesionlens report`, beside that of `serve`."""

from engine import write_report

__all__ = ["write_report"]
