"""Runs the named comparisons, or all of them."""

import subprocess
import sys
from pathlib import Path

COMPARISONS = ["prefill", "attntrace", "footprint", "accuracy", "speed", "methods", "attacks"]
COMPARISONS += ["defence", "recipes", "training", "decoding", "exports", "logs", "documents"]
COMPARISONS += ["detection", "reach", "cleaning", "serving", "commands", "chunks"]

for name in sys.argv[1:] or COMPARISONS:
    if name not in COMPARISONS:
        sys.exit(f"choose from: {', '.join(COMPARISONS)}")
    # A process each: a child's peak memory counts its parent's, and PyTorch's threads would linger.
    subprocess.run([sys.executable, "-c", f"import {name}; {name}.main()"], cwd=Path(__file__).parent, check=True)
