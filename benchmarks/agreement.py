"""Generated laws, compiled against interpreted: `agreement.py [COUNT [FIRST_SEED]]`."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))

from random_laws import Writer, try_law

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    first = int(sys.argv[2]) if sys.argv[2:] else 0
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # these laws are of no use afterwards
        for seed in range(first, first + count):
            tally[result := try_law(seed, folder)] += 1
            if result == "DIFFERS":
                print(f"seed {seed} differs:\n{Writer(seed).law()}")
            if tally.total() % 25 == 0 or tally.total() == count:
                print(f"{tally.total()} laws: {dict(tally.most_common())}", flush=True)
    sys.exit("DIFFERS" in tally)
