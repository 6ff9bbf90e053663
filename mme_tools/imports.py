"""Imports the code that a run's config.json names, but never from the run directory, which is data."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any


def lies_inside(file: Path, run_dir: Path) -> bool:
    """Whether the file, or any link on the way to it, is in the directory."""
    folders = (*Path(os.path.abspath(file)).parents, *file.resolve().parents)
    return any(folder.exists() and folder.samefile(run_dir) for folder in folders)


@contextmanager
def no_imports_from(run_dir: Path) -> Iterator[None]:
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and lies_inside(Path(spec.origin), run_dir):
            raise ValueError(f"{spec.origin} lies inside the run directory. If you trust it, move it out")

    guard: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, guard)
    try:
        yield
    finally:
        sys.meta_path.remove(guard)


def import_script(config: dict[str, Any], run_dir: Path) -> ModuleType:
    """The script whose file gave the algorithm its name. Of several, the one with the recorded digest."""
    names = [f"{config['algorithm']}_continuous.py", f"{config['algorithm']}.py"]
    folders = [Path.cwd(), *map(Path, sys.path), Path(__file__).parents[1]]
    paths = [folder / name for name in names for folder in folders if Path(name).name == name]
    sources = {path: path.read_bytes() for path in paths if path.is_file() and not lies_inside(path, run_dir)}
    scripts = [path for path, source in sources.items() if b"class Agent" in source]  # and not, say, setup.py
    if not scripts:
        raise ValueError(f"it needs {' or '.join(names)} in the working directory, and outside the run directory")
    digest = config["versions"].get("script")
    path = max(scripts, key=lambda path: hashlib.sha256(sources[path]).hexdigest()[:12] == digest)

    spec = spec_from_file_location(f"mme_tools_script_{path.stem}", path)
    assert spec and spec.loader
    script = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(script)
    return script
