"""Several workers on one study, using a PostgreSQL server that a fixture starts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.helpers import run_cli
from tests.search.helpers import STUDY_FLAGS, get_worker_process, start_cli, wait_until

PASSWORD = "s3cr3t@word"


def find_postgres_bin_directory():
    initdb_path = shutil.which("initdb")
    if initdb_path:
        return Path(initdb_path).parent
    return next(Path("/usr/lib/postgresql").glob("*/bin"), None)


POSTGRES_BIN_DIRECTORY = find_postgres_bin_directory()

pytestmark = pytest.mark.skipif(
    not POSTGRES_BIN_DIRECTORY, reason="no PostgreSQL server is installed"
)


@pytest.fixture(scope="module")
def database_url():
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    with tempfile.TemporaryDirectory() as server_directory:

        def run_postgres_tool(program, *arguments):
            command = [POSTGRES_BIN_DIRECTORY / program, "-D", "data", *arguments]
            subprocess.run(
                command, cwd=server_directory, user=user, check=True, stdout=subprocess.DEVNULL
            )

        Path(server_directory, "password").write_text(PASSWORD)
        shutil.chown(server_directory, user or os.geteuid())
        run_postgres_tool(
            "initdb", "-U", "fox", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"
        )
        server_options = f"-h 127.0.0.1 -p {port} -k {server_directory}"
        run_postgres_tool("pg_ctl", "start", "-l", "log", "-o", server_options)
        yield f"postgresql://fox:{PASSWORD}@127.0.0.1:{port}/postgres"
        run_postgres_tool("pg_ctl", "stop", "-m", "immediate")


def test_shared_study_completes_when_one_of_two_workers_is_killed(
    database_url, bars_csv_path, tmp_path
):
    command = ["hyperopt", "--storage", database_url, "--data", bars_csv_path, *STUDY_FLAGS]

    def start_worker(name):
        path_flags = ["--out", tmp_path / name, "--artifacts", tmp_path / "shared"]
        size_flags = ["--trials=8", "--workers=1", "--set=updates_per_epoch=200"]
        return start_cli(*command, *path_flags, *size_flags)

    def has_unfinished_trial():
        trial_paths = tmp_path.glob("a/trials/*")
        return any(not (trial_path / "result.json").exists() for trial_path in trial_paths)

    with start_worker("a") as killed_cli, start_worker("b") as surviving_cli:
        wait_until(lambda: len(list(tmp_path.glob("a/trials/*/fold1_best.*"))) >= 2)
        wait_until(has_unfinished_trial)
        worker_process = get_worker_process(tmp_path / "a")
        processes = [worker_process, *worker_process.children(recursive=True)]
        exposed_texts = [" ".join(process.cmdline()) for process in processes]
        exposed_texts.append(str(worker_process.environ()))
        os.killpg(worker_process.pid, signal.SIGKILL)
        stdout, stderr = surviving_cli.communicate()
        exposed_texts += [stdout, stderr, *killed_cli.communicate()]
    result = json.loads(stdout)
    states = [trial["state"] for trial in result["trials"]]
    assert states.count("COMPLETE") == 8
    assert states.count("RUNNING") == 0
    assert result["folds"][0]["parity"]["identical"]
    assert len(list(tmp_path.glob("b/trials/*/result.json"))) == 8
    for path in tmp_path.rglob("*"):
        if path.is_file():
            exposed_texts.append(path.read_text(errors="replace"))
    assert not any("s3cr3t" in text for text in exposed_texts)

    mismatched_cli = run_cli(*command, "--set=leverage=2")
    assert mismatched_cli.returncode == 2
    assert "differs from the study foxhunt in: leverage" in mismatched_cli.stderr


def test_hyperopt_rejects_wrong_password_without_printing_it(database_url, bars_csv_path):
    wrong_password_url = database_url.replace("word@", "wort@")
    process = run_cli("hyperopt", "--storage", wrong_password_url, "--data", bars_csv_path)
    assert process.returncode == 2
    assert "password authentication failed" in process.stderr
    assert "s3cr3t" not in process.stderr
