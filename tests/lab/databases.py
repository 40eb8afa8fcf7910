"""PostgreSQL and MariaDB servers that can be stopped, frozen and started again."""

import itertools
import os
import shutil
import signal
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import psycopg
import pymysql

from tests.lab.basics import daemon, eventually, free_port, program, run

PASSWORD = "lab-secret"


class _Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self._names = (f"site{number}" for number in itertools.count())
        self._running = ExitStack()
        self._as_user = {}
        program(self.program)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            self._as_user = {"user": "nobody"}
        self.install()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = daemon(self.command(), self.folder / "output", cwd="/", **self._as_user)
        self.process = self._running.enter_context(command)
        eventually(self._answers, 60)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self._running.close()

    @contextmanager
    def frozen(self):
        main = psutil.Process(self.process.pid)
        main.suspend()
        processes = [main, *main.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def execute(self, statement):
        with closing(self.connect()) as connection:
            connection.cursor().execute(statement)

    def new_database(self):
        name = next(self._names)
        self.execute(f"CREATE DATABASE {name}")
        return f"{self.scheme}://bayes:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        with suppress(psycopg.Error, pymysql.Error):
            self.execute("SELECT 1")
            return True
        return False


class PostgreSQL(_Server):
    scheme, program, stop_signal = "postgresql", "postgres", signal.SIGINT

    def install(self):
        (self.folder / "password").write_text(PASSWORD)
        run(
            *("initdb", "-D", self.folder / "data", "-U", "bayes", "-E", "UTF8", "--no-sync"),
            *("--locale=C", "-A", "scram-sha-256", f"--pwfile={self.folder}/password"),
            cwd="/",
            **self._as_user,
        )

    def command(self):
        return [
            "postgres",
            "-D",
            self.folder / "data",
            "-p",
            self.port,
            "-h",
            "127.0.0.1",
            "-k",
            "",
        ]

    def connect(self):
        url = f"postgresql://bayes:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        return psycopg.connect(url, autocommit=True)


class MariaDB(_Server):
    scheme, program, stop_signal = "mariadb", "mariadbd", signal.SIGTERM

    def install(self):
        data = f"--datadir={self.folder}/data"
        run(
            "mariadb-install-db",
            "--no-defaults",
            data,
            "--skip-name-resolve",
            cwd="/",
            **self._as_user,
        )
        grant = f"GRANT ALL ON *.* TO bayes@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        (self.folder / "init.sql").write_text(grant)

    def command(self):
        return [
            *("mariadbd", "--no-defaults", f"--datadir={self.folder}/data", f"--port={self.port}"),
            *("--bind-address=127.0.0.1", "--skip-name-resolve", f"--socket={self.folder}/socket"),
            f"--init-file={self.folder}/init.sql",
        ]

    def connect(self):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="bayes", password=PASSWORD)
