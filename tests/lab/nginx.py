"""nginx on loopback, with the files in config/nginx."""

import re
from contextlib import contextmanager

from tests.lab.basics import ROOT, certificate, daemon, eventually, free_port, is_open, replaced

MAIN = """
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log {folder}/access.log;
    {temporary}
    include {folder}/*.conf;
}}
"""
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def nginx(folder, upstream):
    """Gives each example's URL by its name, and the certificate."""
    pem, key = certificate(folder)
    ports = {}
    for example in (ROOT / "config" / "nginx").iterdir():
        ports[example.stem] = port = free_port()
        text = re.sub(r"/etc/ssl/\S+/fullchain.pem", str(pem), example.read_text())
        text = re.sub(r"/etc/ssl/\S+/key.pem", str(key), text)
        changes = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "127.0.0.1:10081": upstream,
            "192.0.2.0/24": "127.0.0.0/30",
        }
        (folder / example.name).write_text(replaced(text, changes))
    temporary = " ".join(f"{name}_temp_path {folder}/{name};" for name in _TEMPORARY)
    (folder / "main").write_text(MAIN.format(folder=folder, temporary=temporary))
    with daemon(["nginx", "-e", "stderr", "-c", folder / "main"], folder / "output"):
        eventually(lambda: all(map(is_open, ports.values())))
        yield {name: f"https://127.0.0.1:{port}" for name, port in ports.items()}, pem
