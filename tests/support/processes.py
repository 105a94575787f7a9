"""Running geosid, spark-submit and Airflow as a user does."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from geosid.cli import app, exit_after

ROOT = Path(__file__).parents[2]
# These JVMs live for seconds, too short for the optimising compiler to pay. Without it, Java
# shrinks its code cache to 48 MB, which Spark's generated classes can fill.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"


def public_data():
    return Path(os.environ.get("GEOSID_DATA", ROOT.parent / "shared" / "data")).resolve()


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "PYSPARK"))}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return (
        inherited
        | {"PATH": path, "SPARK_SUBMIT_OPTS": f"{QUICK_JVM} -XX:+UseSerialGC"}
        | {k: str(v) for k, v in extra.items()}
    )


def call(*command, status=0, cwd=None, timeout=900, **variables):
    done = subprocess.run(
        [str(part) for part in command],
        env=environment(**variables),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == status, (done.stdout + done.stderr)[-5000:]
    return done


@contextmanager
def background(log, *command, **variables):
    """A process in a group of its own, all of which is killed at the end."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            env=environment(**variables),
            cwd=log.parent,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def without_java():
    """Variables under which only this environment's own programs can be found."""
    return {"PATH": Path(sys.executable).parent, "JAVA_HOME": ""}


def as_options(*settings):
    return [part for setting in settings for part in ("--set", setting)]


def geosid(capsys, *arguments, status=0):
    """The command line in this process. Returns what it printed."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        exit_after(lambda: app([str(argument) for argument in arguments]))
    printed = capsys.readouterr()
    assert ended.value.code == status, printed.err
    return printed


def airflow_variables(home, config):
    return {
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__DAGS_FOLDER": ROOT / "dags",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "GEOSID_CONFIG": config,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=180, pause=1):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):  # A server that is not up yet.
            if condition():
                return
        time.sleep(pause)
    pytest.fail("timed out")
