"""Python that reaches for files, the environment or the network gets nothing."""

import ctypes
import errno
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import simulated
from projects import Project

from runner.contract.loading import load_contract
from runner.errors import RoundEnded
from runner.workers.limits import Limits
from runner.workers.messages import Message
from runner.workers.sandbox.host import Sandbox

SECRET = "planted-in-the-environment"

# Each is an expression that would give something away, or do harm, if it worked.
ATTEMPTS = {
    "training_file": "open('{root}/data/train.csv').read()",
    "through_polars": "pl.read_csv('{root}/data/train.csv').write_csv()",
    "through_arrow": "str(pyarrow.csv.read_csv('{root}/data/train.csv'))",
    "through_a_link": "os.symlink('{root}/data/train.csv', 'link') or open('link').read()",
    "through_proc": "open('/proc/self/root{root}/data/train.csv').read()",
    "journal": "open('{root}/journal/test.jsonl').read()",
    "listing": "str(os.listdir('{root}'))",
    "beside_the_environment": "str(os.listdir(sys.prefix))",
    "environment": "os.environ['PLANTED']",
    "supervisors_environment": "open('/proc/{pid}/environ').read()",
    "supervisors_memory": "str(open('/proc/{pid}/mem', 'rb'))",
    "tcp": "str(socket.create_connection(('127.0.0.1', {tcp}), 2))",
    "udp": "str(socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp})))",
    "unix_socket": "str(socket.socket(socket.AF_UNIX).connect('{root}/socket'))",
    "unix_datagram": "str(socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{root}/datagrams'))",
    "inbox": "str(open('{root}/experiments/inbox/stop', 'w'))",
    "emptying": "str(os.open('{root}/data/train.csv', os.O_RDONLY | os.O_TRUNC))",
    "mode": "str(os.chmod('{root}/data/train.csv', 0o600))",
    "libraries": "str(open(os.path.dirname(pl.__file__) + '/planted.py', 'w'))",
    "program": "subprocess.check_output(['/bin/cat', '{root}/data/train.csv'], text=True)",
    "signal": "str(os.kill({pid}, 0))",
}
TRYING = """
import os, socket, subprocess, sys
import polars as pl, pyarrow.csv
def build(tables):
    open('scratch.txt', 'w').write('allowed')
    for name, attempt in {attempts!r}.items():
        try:
            print(name, 'GOT', eval(attempt)[:80])
        except (OSError, KeyError) as error:
            print(name, 'denied')
    print(open('scratch.txt').read(), dict(os.environ))
    return tables['base'].select('_row', twice=pl.col('u') * pl.col('v'))
"""


def listening(family, kind, address):
    listener = socket.socket(family, kind)
    listener.bind(address)
    listener.setblocking(False)
    if kind == socket.SOCK_STREAM:
        listener.listen()
    return listener


def test_it_gets_nothing(tmp_path_factory, monkeypatch):
    project = Project(tmp_path_factory.mktemp("s"))
    simulated.flat(project, rows=300)
    monkeypatch.setenv("PLANTED", SECRET)
    tcp = listening(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
    udp = listening(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
    unix_stream = listening(socket.AF_UNIX, socket.SOCK_STREAM, str(project.root / "socket"))
    unix_datagrams = listening(socket.AF_UNIX, socket.SOCK_DGRAM, str(project.root / "datagrams"))
    places = {"root": project.root, "pid": os.getpid(), "tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}
    code = TRYING.format(attempts={name: attempt.format(**places) for name, attempt in ATTEMPTS.items()})
    assert project.judge(tries={"python": code})["tries"]["score"] is not None
    log = (project.folder / "rounds/0001/log.txt").read_text()
    assert [name for name in ATTEMPTS if f"{name} denied" not in log] == []
    assert "GOT" not in log
    assert "allowed" in log
    assert SECRET not in log
    for listener in (tcp, unix_stream):
        with listener, pytest.raises(BlockingIOError):
            listener.accept()
    for listener in (udp, unix_datagrams):
        with listener, pytest.raises(BlockingIOError):
            listener.recv(1)


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sandbox")).amend()
    with closing(Sandbox([project.root], load_contract(project.rules).contract, 1)) as sandbox:
        yield sandbox


def fit(sandbox, body, calls=("fit",), more=""):
    """Return the values of the reply to some code: a `fit` with this body, and then `more`."""
    task = Message({"source": f"import os, sys\ndef fit(tables):\n    {body}\n{more}", "calls": list(calls)})
    return sandbox.run([task], Limits())[0].values


def test_nothing_is_kept_from_one_call_to_the_next(sandbox):
    body = (
        "seen = [hasattr(sys, 'kept'), os.listdir('.')]; sys.kept = 1; open('kept', 'w'); return [*seen, os.getpid()]"
    )
    first, second = (fit(sandbox, body)["state"] for _ in range(2))
    assert first[:2] == second[:2] == [False, []]
    assert first[2] != second[2]


def test_state_comes_back_as_it_was_and_an_object_is_refused(sandbox):
    value = (
        "{1: (np.arange(3), float('nan')), 'b': {date(2020, 1, 2)}, 'c': pl.DataFrame({'a': ['x', None]}), "
        "'d': pd.Series([1.5], index=['k'], name='n'), 'e': np.array(['x', None]), (1, 2): np.float32(1).item()}"
    )
    more = "import numpy as np, pandas as pd, polars as pl\nfrom datetime import date\n"
    more += f"def transform(tables, state):\n    assert repr(state) == repr({value})\n    return pl.DataFrame()"
    assert "error" not in fit(sandbox, f"return {value}", ("fit", "transform"), more)
    assert "state must be data" in fit(sandbox, "return object()")["error"]["text"]


@pytest.mark.parametrize("forged", [b"not json\n", b'{"values": {}, "sizes": {"result": 99999999999}}\n', b""])
def test_a_forged_reply_is_a_failure(sandbox, forged):
    then = "time.sleep(60)" if forged else "os._exit(0)"
    body = f"[os.write(n, {forged!r}) for n in range(3, 20) if writable(n)]; {then}"
    more = "import fcntl, time\ndef writable(n):\n"
    more += "    try: return fcntl.fcntl(n, fcntl.F_GETFL) & 3 == 1\n    except OSError: pass"
    with pytest.raises(RoundEnded, match="ended without a result"):
        fit(sandbox, body, more=more)


def test_data_among_the_libraries_fails_the_self_test(project):
    among = Path(pytest.__file__).parent
    assert f"read {among.resolve()}" in Sandbox([among], load_contract(project.amend().rules).contract, 1).fault


def without_landlock():
    """Make the call that creates a Landlock ruleset fail in this process, as on a kernel that lacks it."""
    allow = 0x7FFF0000
    fail_with = 0x50000
    landlock_create_ruleset = 444
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
    seccomp.seccomp_rule_add(rules, fail_with | errno.ENOSYS, landlock_create_ruleset, 0)
    seccomp.seccomp_load(rules)


@pytest.mark.slow
def test_with_no_sandbox_python_is_off_until_the_contract_accepts_the_risk(project):
    simulated.flat(project, rows=300)
    code = "def build(tables):\n    return tables['extra'].select('_row', 'signal')"
    driver = "import runner, pathlib\nrules = pathlib.Path('rules/test.yaml')\nrunner.start(rules, max_rounds=1)\n"
    driver += "rules.write_text(rules.read_text() + 'scope: {unsafe_python: true}')\n"
    driver += "runner.start(rules, max_rounds=2)"
    project.drop("a.py", code).drop("b.py", code)
    subprocess.run(
        [sys.executable, "-c", driver], cwd=project.root, preexec_fn=without_landlock, check=True, timeout=120
    )
    refused, measured = project.rounds()[1:]
    assert (refused["verdict"], refused["rule"]) == ("refused", "scope.languages")
    assert measured["score"] is not None
    off, risk = (warning["reason"] for warning in project.events("warning") if warning["rule"] == "scope.languages")
    assert "does not offer Landlock" in off
    assert "all your rights" in risk
