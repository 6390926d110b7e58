"""Stands in for OpenCV, which vLLM imports and uses only for video."""
