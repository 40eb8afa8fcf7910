"""rspamd as a Bayes-only milter, with a redis of its own.

Its stock configuration contacts DNS, fuzzy-hash servers and maps, and is never loaded.
"""

import http.client
import shutil
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from benchmarks.measuring import cpu_seconds
from tests.lab.basics import daemon, eventually, free_port, is_open, open_folder

CONFIG = """
options {{
  filters = "";
  disable_monitoring = true;
  dns {{ nameserver = ["{dns}"]; }}
  url_tld = "/usr/share/rspamd/effective_tld_names.dat";
  pidfile = "{folder}/pid";
  cache_file = "{folder}/symbols";
  hs_cache_dir = "{folder}";
  tempdir = "{folder}";
  control_socket = "{folder}/control mode=0600";
}}
logging {{ type = "file"; filename = "{folder}/rspamd.log"; level = "notice"; }}
worker "controller" {{ bind_socket = "127.0.0.1:{controller}"; secure_ip = "127.0.0.1"; }}
worker "rspamd_proxy" {{
  bind_socket = "127.0.0.1:{milter}";
  milter = yes;
  count = 1;
  upstream "local" {{ default = yes; self_scan = yes; }}
}}
classifier "bayes" {{
  tokenizer {{ name = "osb"; }}
  backend = "redis";
  servers = "127.0.0.1:{redis}";
  new_schema = true;
  min_tokens = 11;
  min_learns = 200;
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
}}
group "statistics" {{
  symbols {{ "BAYES_SPAM" {{ weight = 5.1; }} "BAYES_HAM" {{ weight = -3; }} }}
}}
actions {{ reject = 150; add_header = 1; }}
"""


@contextmanager
def rspamd(dns):
    with open_folder() as folder, ExitStack() as stack:
        ports = {name: free_port() for name in ("controller", "milter", "redis")}
        shutil.chown(folder, "_rspamd")
        (folder / "rspamd.conf").write_text(CONFIG.format(folder=folder, dns=dns, **ports))
        places = [
            f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "LOGDIR", "LOCAL_CONFDIR")
        ]
        commands = (
            [
                "redis-server",
                "--port",
                ports["redis"],
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--dir",
                folder,
            ],
            [
                "rspamd",
                "-f",
                "-u",
                "_rspamd",
                "-g",
                "_rspamd",
                "-c",
                folder / "rspamd.conf",
                *places,
            ],
        )
        processes = [
            stack.enter_context(daemon(command, folder / "output")) for command in commands
        ]
        eventually(lambda: all(map(is_open, ports.values())), 120)
        eventually(lambda: _is_idle(processes), 300)
        yield SimpleNamespace(processes=processes, **ports)


def learn(server, label, content):
    """False if it declines, as it does for a message with too few words."""
    connection = http.client.HTTPConnection("127.0.0.1", server.controller)
    connection.request("POST", f"/learn{label}", content)
    status = connection.getresponse().status
    connection.close()
    return status == 200


def _is_idle(processes):
    """It compiles its patterns at the start."""
    before = cpu_seconds(*processes)
    time.sleep(2)
    return cpu_seconds(*processes) - before < 0.05
