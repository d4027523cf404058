"""Resolve the --data argument: a file, a directory, a glob or a bundled sample."""

import os
from dataclasses import dataclass
from glob import escape, glob
from importlib import resources
from pathlib import Path, PurePath

from engine.errors import InputError
from engine.text import escape_control_characters, suggest_name

PORTFOLIO_SAMPLE = "sample-portfolio"
SAMPLES = {
    "sample": "simulated sample (planted edge)",
    "sample-null": "simulated sample (no edge)",
    PORTFOLIO_SAMPLE: "simulated portfolio (planted edge)",
}
DEFAULT_SOURCE = "sample"
SAMPLE_INSTRUMENT = "ES"
PORTFOLIO_SAMPLE_INSTRUMENT = "stock"
TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".parquet", ".pq", ".feather", ".arrow", ".dbn"),
    *(".zip", ".tar", ".gz", ".bz2", ".xz", ".zst", ".tgz", ".tbz2", ".tbz", ".txz", ".tzst"),
}
IGNORED_FILE_PREFIXES = (".", "~$", "readme", "license")


@dataclass(frozen=True)
class Source:
    name: str  # an absolute path or a sample name, independent of the working directory
    label: str
    files: list[Path]

    @property
    def simulated(self) -> bool:
        return self.name in SAMPLES

    @property
    def is_portfolio(self) -> bool:
        """Whether the source is known to be a portfolio without reading it."""
        return self.name == PORTFOLIO_SAMPLE

    @property
    def symbol(self) -> str | None:
        return SAMPLE_INSTRUMENT if self.simulated and not self.is_portfolio else None

    @property
    def default_instrument(self) -> str | None:
        """The preset for symbols whose names select none, where the source implies one."""
        return PORTFOLIO_SAMPLE_INSTRUMENT if self.is_portfolio else None

    def get_relative_parts(self, file: Path) -> tuple[str, ...]:
        """Return the name of `file`, after those of its directories that `name` does not fix."""
        source_path = Path(self.name)
        for directory in (source_path, *source_path.parents):
            if directory in file.parents:
                return file.relative_to(directory).parts
        return (file.name,)


def find_source(data_argument: str) -> Source:
    """Resolve `data_argument`. An existing path takes precedence over a sample of that name."""
    if not data_argument.strip():
        raise InputError("The data path is empty. Specify a file or directory of bars.")
    # Path.expanduser raises for an unknown user, such as ~nobody.
    path = Path(os.path.expanduser(data_argument)).absolute()  # noqa: PTH111
    if escape_control_characters(str(path)) != str(path):
        raise InputError(f"The path {path} contains control or undecodable characters. Rename it.")
    if not path.exists() and data_argument in SAMPLES:
        return resolve_stored_source(data_argument)
    if path.is_file():
        return Source(str(path), path.name, [path])
    if path.is_dir():
        files = _find_data_files(path)
        if not files:
            suffixes = " ".join(sorted(TABLE_SUFFIXES))
            raise InputError(
                f"Directory {data_argument} has no data files; expected one of {suffixes}."
            )
        return Source(str(path), path.resolve().name, files)
    files = _expand_glob(path)
    if not files:
        sibling_names = [sibling.name for sibling in path.parent.glob("*")]
        suggestion = suggest_name(path.name, [*sibling_names, *SAMPLES])
        raise InputError(f"There is no file or directory {data_argument}.{suggestion}")
    return Source(str(path), path.name, files)


def resolve_stored_source(name: str) -> Source:
    """Resolve a `Source.name` stored in a run directory. A sample name always means the sample."""
    if name not in SAMPLES:
        return find_source(name)
    sample_path = Path(str(resources.files("sample_data") / f"{name}.parquet"))
    return Source(name, SAMPLES[name], [sample_path])


def _expand_glob(pattern: Path) -> list[Path]:
    """Return the sorted files that match `pattern`. An existing name, such as a[1], is literal."""
    paths = [Path(pattern.anchor)]
    for part in pattern.parts[1:]:
        matching_paths: list[Path] = []
        for directory in paths:
            part_pattern = escape(part) if os.path.lexists(directory / part) else part
            names = glob(part_pattern, root_dir=directory)  # noqa: PTH207
            matching_paths.extend(directory / name for name in names)
        paths = matching_paths
    if not paths and "[" in pattern.name:
        # Brackets beside a wildcard, as in "ES [2024]*.csv", may be part of the name.
        names = glob(pattern.name.replace("[", "[[]"), root_dir=pattern.parent)  # noqa: PTH207
        paths = [pattern.parent / name for name in names]
    return sorted(path for path in paths if path.is_file())


def _find_data_files(directory: Path) -> list[Path]:
    """Return the sorted data files at the shallowest depth that has any, up to depth 3."""
    for pattern in ("*", "*/*", "*/*/*"):
        files = [path for path in directory.glob(pattern) if is_data_file(path) and path.is_file()]
        if files:
            return sorted(files)
    return []


def is_data_file(path: PurePath) -> bool:
    is_ignored = path.name.lower().startswith(IGNORED_FILE_PREFIXES)
    return path.suffix.lower() in TABLE_SUFFIXES and not is_ignored
