"""Recipes that train models and export them as bundles."""

import soil_robot  # noqa: F401  It must come before ONNX Runtime, whose telemetry it turns off.
