"""`schedlab fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab_core.errors import InputError, SchedlabError, suggest

_TIMEOUT_S = 30


def fetch(
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="`openb`: Alibaba's 2023 GPU trace.")
    ],
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A web folder with copies of its files, to use instead."),
    ] = None,
) -> None:
    """Download a public trace into your cache, where experiments find it by name."""
    from schedlab_core.traces.datasets import DATASETS, dataset_folder

    if dataset not in DATASETS:
        raise InputError(f"no dataset is called {dataset!r}; {suggest(dataset, DATASETS)}")
    if mirror is not None and not mirror.startswith(("http://", "https://")):
        raise InputError(f"--mirror {mirror}: expected a URL that starts with http:// or https://")
    source, folder = DATASETS[dataset], dataset_folder(dataset)
    url = (mirror or source.url).rstrip("/")
    typer.echo(f"{source.title}\n{source.terms}\n")
    for name, sha256 in source.sha256.items():
        is_new = _download(f"{url}/{name}", sha256, folder / name)
        typer.echo(f"  {dataset}/{name}{'' if is_new else '  (already here)'}")
    typer.echo(
        f"\n{len(source.sha256)} files are in {folder}, each with the expected SHA-256.\n"
        "Experiments and `schedlab inspect` find them by the names above."
    )


def _download(url: str, sha256: str, path: Path) -> bool:
    """False if the file was there, and sound. It appears whole and checked, or not at all."""
    import pooch

    if path.is_file() and pooch.file_hash(path) == sha256:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S)
    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except OSError as error:
        if error.filename:
            raise  # the disk's fault, not the network's
        raise SchedlabError(
            f"cannot download {url}: {_first_cause(error)}. Files already fetched are kept; "
            "run this again, or name a copy with --mirror"
        ) from None
    except ValueError:
        raise SchedlabError(
            f"{url} does not have the expected SHA-256, and was not kept; "
            "a proxy or mirror may have changed it"
        ) from None
    return True


def _first_cause(error: BaseException) -> str:
    """The HTTP library wraps `Connection refused` in several layers of its own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error).partition(" for url")[0]
