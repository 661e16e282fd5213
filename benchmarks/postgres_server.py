"""A Postgres server on loopback, for the tests and the benchmarks. It leaves nothing behind."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

USER = "analyst"
PASSWORD = "correct-horse-7"
ROOT = Path(__file__).parent.parent


def programs_folder():
    """The folder that holds initdb, or None. Debian keeps it off the PATH."""
    on_path = shutil.which("initdb")
    if on_path:
        return Path(on_path).resolve().parent
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return installed[-1].parent if installed else None


@dataclass(frozen=True)
class Server:
    port: int

    def uri(self, database="postgres", password=None):
        login = USER if password is None else f"{USER}:{password}"
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def psql(self, *arguments, database="postgres"):
        """What psql prints, with no headings."""
        command = [programs_folder() / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1"]
        command += ["-d", self.uri(database, PASSWORD), *arguments]
        return subprocess.check_output(command, cwd=ROOT, encoding="utf-8").strip()

    def execute(self, sql):
        return self.psql("-c", sql)


@contextlib.contextmanager
def running_server():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        owner = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(folder / "password", owner)

        def run(program, *arguments):
            command = [programs_folder() / program, "-D", folder / "data", *arguments]
            subprocess.run(command, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        login = ["-U", USER, "-A", "scram-sha-256", "--pwfile", "password"]
        run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
        port = _free_port()
        settings = f"-p {port} -h 127.0.0.1 -k '' -F -c TimeZone=UTC"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", settings)
        try:
            yield Server(port)
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
