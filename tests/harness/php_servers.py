"""Web servers of our own that run one PHP script for every path. They listen on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from harness import TIMEOUT, php
from harness.agent import free_port
from harness.process import closed_on_failure, wait_until

WORKERS = 3
NOBODY = 65534
APACHE_MODULES = "/usr/lib/apache2/modules"

NGINX = """daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; fastcgi_temp_path {folder}; proxy_temp_path {folder};
    scgi_temp_path {folder}; uwsgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port};
        location / {{
            include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME {script};
            fastcgi_param SCRIPT_NAME /{script.name};
            fastcgi_pass unix:{folder}/php.sock;
        }}
    }}
}}"""
FPM = """[global]
error_log = {folder}/fpm.log
[shop]
listen = {folder}/php.sock
user = {nobody}
group = {nobody}
pm = static
pm.max_children = {workers}
pm.max_requests = {max_requests}
"""
APACHE = """ServerName localhost
Listen 127.0.0.1:{port}
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule alias_module {modules}/mod_alias.so
LoadModule php_module {modules}/libphp8.2.so
User #{nobody}
Group #{nobody}
PidFile {folder}/apache.pid
ErrorLog {folder}/apache.log
DocumentRoot {folder}
StartServers {workers}
MaxConnectionsPerChild {max_requests}
PHPIniDir {folder}
AliasMatch .* {script}
SetHandler application/x-httpd-php
"""


def accepts(family, address):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0


class Server:
    """kind is "fastcgi", for a pool behind nginx, or "apache". The pool is php-fpm's where the
    variant has it, and otherwise php-cgi's. pid is that of the workers' parent."""

    def __init__(self, kind, variant, script, folder, max_requests=0, **options):
        self.processes, self.port = [], free_port()
        shutil.copytree(php.SCRIPTS, folder, dirs_exist_ok=True)
        folder.chmod(0o777)
        self.values = {"folder": folder, "port": self.port, "script": folder / script,
                       "workers": WORKERS, "nobody": NOBODY, "modules": APACHE_MODULES,
                       "max_requests": max_requests}
        self.write("php.ini", "\n".join(php.settings(variant)))
        with closed_on_failure(self):
            if kind == "apache":
                self.pid = self.start("/usr/sbin/apache2", "-d", folder, "-DFOREGROUND", "-f",
                                      self.write("apache.conf", APACHE), **options)
            else:
                self.pid = self.start_pool(php.series_of(variant), folder, **options)
                wait_until(lambda: accepts(socket.AF_UNIX, f"{folder}/php.sock"), "the pool")
                self.start("/usr/sbin/nginx", "-e", "stderr", "-c", self.write("nginx.conf", NGINX))
            wait_until(lambda: accepts(socket.AF_INET, ("127.0.0.1", self.port)), "the web server")

    def write(self, name, template):
        path = self.values["folder"] / name
        path.write_text(template.format(**self.values))
        return path

    def start(self, *command, **options):
        environment = {"PHP_INI_SCAN_DIR": "", "PHP_FCGI_CHILDREN": str(WORKERS),
                       "PHP_FCGI_MAX_REQUESTS": str(self.values["max_requests"])}
        self.processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment,
                                               start_new_session=True, **options))
        return self.processes[-1].pid

    def start_pool(self, series, folder, **options):
        if series in ("8.2", "8.4"):
            return self.start(*php.program(series, "php-fpm"), "-c", folder, "-F", "-y",
                              self.write("fpm.conf", FPM), **options)
        return self.start(*php.program(series, "php-cgi"), "-c", folder, "-b", folder / "php.sock",
                          **options)

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=TIMEOUT) as response:
            return response.read().decode()

    def get_all(self, paths):
        with ThreadPoolExecutor(WORKERS) as pool:
            return list(pool.map(self.get, paths))

    def close(self):
        for process in self.processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
