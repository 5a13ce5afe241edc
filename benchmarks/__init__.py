"""Accuracy and speed measurements; each figure in the docs comes from one of these."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command does, and before NumPy is imported.
