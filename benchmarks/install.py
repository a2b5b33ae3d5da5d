"""Install the package alone in a new environment, and write its size into docs/speed.md.

python benchmarks/install.py
"""

import subprocess
import tempfile
import venv
from importlib.metadata import distributions
from pathlib import Path

from manual import rewrite_blocks

N_LARGEST = 6

with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, with_pip=True)
    subprocess.run(
        [Path(folder, "bin", "pip"), "install", "-q", "--no-compile", Path(__file__).parents[1]], check=True
    )
    packages = distributions(path=[str(path) for path in Path(folder).glob("lib/*/site-packages")])
    megabytes = {each.name: sum(file.size or 0 for file in each.files) / 1e6 for each in packages}
largest = [f"{name} ({megabytes[name]:.0f})" for name in sorted(megabytes, key=megabytes.get, reverse=True)]
text = (
    f"A default install is {sum(megabytes.values()) / 1000:.1f} GB in {len(megabytes)} packages, "
    f"before Python's bytecode.\nThe largest, in MB, are {', '.join(largest[:N_LARGEST])}."
)
rewrite_blocks("speed.md", {"install": text})
