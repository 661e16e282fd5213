"""The value of --database, which can be shown and recorded without giving a password away."""

import os
import re
from urllib.parse import unquote

from unitdelta.errors import UnitdeltaError

# The databases that are one file. After the scheme, such a URI has /// and the file's path.
FILE_SCHEMES = ("sqlite", "duckdb")
URI_FORMS = "Write it as sqlite:///FILE, duckdb:///FILE or postgresql://USER@HOST:PORT/NAME."

# SQLAlchemy's URIs may name a driver after the scheme, as in postgresql+psycopg://.
_SCHEME_AND_REST = re.compile(r"(?P<scheme>[a-zA-Z][a-zA-Z0-9]*)(\+\w+)?://(?P<rest>.*)")
# A driver would take part of any other password for the host, and quote that in its error.
_LOGIN_AND_ADDRESS = re.compile(
    r"((?P<user>[^:@/?]*)(:(?P<password>([^@/%\s]|%(?!00)[0-9a-fA-F]{2})*))?@)?(?P<address>[^@]*)"
)
# Hosts with their ports, and then the rest. In analyst:secret/shop, the host was forgotten.
_HOST = r"(\[[^\]]*\]|[^:/?,]*)(:\d*)?"
_ADDRESS = re.compile(rf"{_HOST}(,{_HOST})*([/?].*)?")
_SECRET_PARAMETER = re.compile(r"(?i)[?&;][^=&]*(password|passwd|pwd|secret|token)[^=&]*=")


class DatabaseUri(str):
    """A database's URI. As text it has no password: only `for_driver` does."""

    for_driver: str

    @classmethod
    def parse(cls, text: str) -> "DatabaseUri":
        """Check a URI. No error repeats it, since a malformed one may have a password anywhere."""
        parts = _SCHEME_AND_REST.fullmatch(text.strip())
        if not parts:
            raise UnitdeltaError("--database is no URI.", URI_FORMS)
        scheme = parts["scheme"].lower()
        rest = parts["rest"]
        if scheme in FILE_SCHEMES:
            _require_path(rest)
            shown = rest
        else:
            shown = _without_password(rest)
        uri = cls(f"{scheme}://{shown}")
        uri.for_driver = f"{scheme}://{rest}"
        return uri

    @property
    def scheme(self) -> str:
        return self.partition("://")[0]

    @property
    def file(self) -> str | None:
        """The path of the database's file, or None if it is on a server."""
        if self.scheme not in FILE_SCHEMES:
            return None
        return os.path.expanduser(self.partition(":///")[2])

    def starting_from(self, folder: os.PathLike[str]) -> "DatabaseUri":
        """This URI, with the relative path of its file, if it has one, starting from `folder`."""
        if self.file is None:
            return self
        return self.parse(f"{self.scheme}:///{os.path.join(folder, self.file)}")

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Pickle the text alone, so that the password never travels to a worker."""
        return str, (str(self),)


def as_database_uri(given: object) -> DatabaseUri:
    """The value of --database, from the command line, a config file or Python."""
    if isinstance(given, DatabaseUri):
        return given
    if not isinstance(given, str):
        raise UnitdeltaError(f"--database takes text, not a {type(given).__name__}.", URI_FORMS)
    return DatabaseUri.parse(given)


def _require_path(rest: str) -> None:
    """Refuse a file's URI that has a host, or no path. `rest` is what follows its ://."""
    if not rest.startswith("/") or rest == "/":
        raise UnitdeltaError(
            "--database names no file.",
            "Three slashes come before the path: sqlite:///shop.db, or sqlite:////data/shop.db.",
        )


def _without_password(rest: str) -> str:
    """What follows the :// of a server's URI, with the password left out."""
    parts = _LOGIN_AND_ADDRESS.fullmatch(rest)
    if not parts:
        raise UnitdeltaError(
            "--database has an @, /, % or space in its user or password.",
            "Put the password in PGPASSWORD or ~/.pgpass. In a name, write @ as %40.",
        )
    if _SECRET_PARAMETER.search(unquote(parts["address"])):
        raise UnitdeltaError(
            "--database has a secret among its parameters, which would end up in run.json.",
            "Put the password in PGPASSWORD or ~/.pgpass.",
        )
    if not _ADDRESS.fullmatch(parts["address"]):
        raise UnitdeltaError("--database has a port that is no number.", URI_FORMS)
    if not parts["user"]:
        return parts["address"]
    return f"{parts['user']}@{parts['address']}"
