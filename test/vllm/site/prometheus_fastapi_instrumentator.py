"""Stands in for a package that conda-forge lacks. vLLM's own metrics do not need it."""

from unittest.mock import MagicMock

Instrumentator = MagicMock()
