"""A Debian 12 with only what debootstrap's smallest variant has, in which a missing dependency shows."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import Process
from installed import script_command

# Enough for apt, and for the first guest to build its drivers.
PATIENCE = 900
# Made once, and never changed.
BASE = Path(os.environ.get("CNUAS_TEST_BARE_ROOT", "/var/tmp/cnuas-bare-debian"))

# pivot_root and not chroot, because a process in a chroot may not make user namespaces. Everything that was
# started inside, and every mount, ends with the command.
ENTER = """
mount --bind "$0" "$0" && cd "$0"
mount -t proc proc proc && mount --rbind /dev dev && mount --rbind /sys sys
pivot_root . mnt && umount --lazy /mnt
exec "$@"
"""


def _bootstrap():
    mirror = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Codename: bookworm"],
        text=True)
    draft = BASE.with_name(f"{BASE.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", draft, *mirror.split()[:1]], check=True)
    draft.rename(BASE)


class BareDebian:
    """A copy of the base."""

    def __init__(self):
        if not BASE.exists():
            _bootstrap()
        self.path = Path(tempfile.mkdtemp(prefix="cnuas-root-", dir=BASE.parent))
        subprocess.run(["cp", "-a", f"{BASE}/.", self.path], check=True)
        (self.path / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        self.as_root("useradd --create-home tester && apt-get update")

    def _run(self, user, script, prefix):
        variables = {"PATH": "/usr/sbin:/usr/bin", "PREFIX": prefix, "DEBIAN_FRONTEND": "noninteractive"}
        home = "/root" if user == "root" else f"/home/{user}"
        # The shell stays as the first process, which must reap orphans.
        command = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-e", "-c", ENTER, self.path,
                   "sh", "-c", '"$@"; exit', "sh",
                   "setpriv", "--reuid", user, "--regid", user, "--clear-groups",
                   "env", "-C", home, f"HOME={home}", f"PATH={prefix}/bin:/usr/sbin:/usr/bin",
                   *script_command(script)]
        return Process(command, env=variables).wait(timeout=PATIENCE).output

    def as_root(self, script):
        return self._run("root", script, "/usr")

    def site(self, prefix="/usr"):
        return lambda script: self._run("tester", script, prefix)

    def close(self):
        subprocess.run(["rm", "-rf", "--one-file-system", self.path], check=True)
