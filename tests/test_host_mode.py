"""What the shim makes of a process: its files, descriptors, names and sockets, and life under debuggers."""

import re
import subprocess
import textwrap

import pytest
from harness import BUILD, ROOT

PINGPONG = ["ibv_rc_pingpong", "-g", 1, "-c", "-n", 20]

# For scripts that use a device: `works` makes a call to the lab through the context.
WITH_DEVICE = """
import ctypes, os, signal, stat, subprocess, threading, time
from pyverbs.device import Context
from pyverbs.pd import PD
libc = ctypes.CDLL(None, use_errno=True)
def descriptors():
    return sorted(fd for fd in map(int, os.listdir("/proc/self/fd")) if libc.fcntl(fd, 1) >= 0)
at_start = descriptors()
context = Context(name="rxe0")
visible = next(fd for fd in descriptors() if fd > 2 and stat.S_ISCHR(os.fstat(fd).st_mode))
def works():
    return context.query_device().phys_port_cnt == 1 and context.query_port(1).state == 4
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab()


def python(lab, blade, *parts):
    return lab.run(blade, "/usr/bin/python3", "-c", "".join(map(textwrap.dedent, parts))).stdout


def compile_program(lab, name, source, *options):
    subprocess.run(["g++", lab.write(f"{name}.cc", source), *options, "-o", lab.work / name], check=True)
    return lab.work / name


def test_the_shim_needs_only_libc_and_exports_only_what_it_interposes():
    def symbols(library):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
        return {line.partition("@")[0] for line in listing.split()}

    def library(name):
        return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()

    shim = BUILD / "lib" / "libcnuas-preload.so"
    needed = re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", shim], text=True))
    assert needed == ["libc.so.6"]
    assert symbols(shim) - symbols(library("libc.so.6")) - symbols(library("libibverbs.so.1")) == set()


def test_off_a_blade_the_shim_does_nothing(lab, product):
    look = ["sh", "-c", "hostname; hostname -I; ls /dev/infiniband; cat /proc/sys/kernel/random/boot_id"]
    preloaded = lab.shell(*look, env={"LD_PRELOAD": product.prefix / "lib" / "libcnuas-preload.so"})
    assert preloaded.output == lab.shell(*look).output


@pytest.mark.parametrize("command, expected", [
    ("ls -l /sys/class/infiniband/rxe0/ports | tail -n +2 | rev | cut -d' ' -f1", "1"),
    ("cat /sys/class/infiniband/*/ports/1/state", "4: ACTIVE"),
    ("cd /sys//class/infiniband_verbs && cat uverbs0/ibdev", "rxe0"),
    ("find /sys/class/misc/rdma_cm -type f", "/sys/class/misc/rdma_cm/abi_version"),
    ("realpath /sys/class/infiniband/rxe0/ports/..", "/sys/class/infiniband/rxe0"),
    ("stat -L -c %F /dev/infiniband/uverbs0 /dev/infiniband/rdma_cm | uniq", "character special file"),
    ("cat /dev/infiniband/uverbs1 2>&1 | grep -o 'No such file'", "No such file"),
    ("cat /sys/class/net/cnuas0/operstate", "up"),
])
def test_shell_tools_see_the_devices(lab, command, expected):
    assert lab.run("a0", "bash", "-c", command).output == expected + "\n"


def test_glob_and_realpath_inside_libc_see_them_too(lab):
    assert python(lab, "a0", """
        import ctypes
        libc = ctypes.CDLL(None)
        found = (ctypes.POINTER(ctypes.c_char_p) * 16)()
        assert libc.glob(b"/sys/class/infiniband/*/node_t?pe", 0, None, found) == 0
        libc.realpath.restype = ctypes.c_char_p
        print(found[1][0], libc.realpath(b"/sys/class/infiniband/./rxe0", None))
        """) == "b'/sys/class/infiniband/rxe0/node_type' b'/sys/class/infiniband/rxe0'\n"


def test_several_processes_share_a_blade(lab):
    commands = [[*PINGPONG, "-p", port] for port in (5001, 5002, 5003)]
    servers = [lab.serve("a0", *command, ready=command[-1]) for command in commands]
    callers = [lab.start("a0", *command, name)
               for command, name in zip(commands, ["a0", "localhost", "127.0.0.1"])]
    for process in callers + servers:
        assert "20 iters" in process.wait().stdout and "invalid data" not in process.output


def test_children_stay_on_the_blade_and_a_nested_exec_leaves_it(lab):
    show = "echo $(hostname) $(cat /sys/class/infiniband/rxe0/node_desc) $(ibv_devices | grep -c rxe0)"
    script = lab.write("show", f"#!/bin/sh\n{show}\n")
    output = lab.run("a2", "sh", "-c", f"(env {script}); cnuas exec b5 -- {script}; {script}").stdout
    assert output.splitlines() == ["a2 a2 rxe0 1", "b5 b5 rxe0 1", "a2 a2 rxe0 1"]


def test_parent_children_and_threads_take_turns_on_one_context(lab):
    python(lab, "a0", WITH_DEVICE, """
        def hammer(results):
            results.append(all(works() for _ in range(300)))
        results = []
        threads = [threading.Thread(target=hammer, args=[results]) for _ in range(2)]
        for thread in threads:
            thread.start()
        if (child := os.fork()) == 0:
            hammer(own := [])
            os._exit(own != [True])
        for thread in threads:
            thread.join()
        assert os.waitpid(child, 0)[1] == 0 and results == [True, True]
        """)


def test_a_child_killed_in_mid_call_does_not_confuse_its_parent(lab):
    python(lab, "a0", WITH_DEVICE, """
        for _ in range(10):
            if (child := os.fork()) == 0:
                while True:
                    context.query_port(1)
            time.sleep(0.01)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            assert works()
        """)


@pytest.mark.parametrize("meddling", [
    "for fd in range(3, 64): fd != visible and libc.close(fd)",
    "os.closerange(3, visible); os.closerange(visible + 1, 1000)",
    "libc.closefrom(visible + 1)",
    "for fd in range(3, 32): fd != visible and os.dup2(2, fd)",
    "copy = os.dup(visible); os.close(visible); os.dup2(copy, visible); os.close(copy)",
    "subprocess.run(['true'], close_fds=True)",
], ids=["close", "close_range", "closefrom", "dup2", "dup", "vfork"])
def test_a_device_survives_what_happens_to_other_descriptors(lab, meddling):
    python(lab, "a0", WITH_DEVICE, meddling, "\nassert works()")


def test_closing_a_device_leaves_no_descriptor_behind(lab):
    python(lab, "a0", WITH_DEVICE, """
        from pyverbs.mr import MR
        MR(PD(context), 4096, 1)
        context.close()
        assert descriptors() == at_start
        """)


def test_a_descriptor_that_fclose_freed_is_an_ordinary_one_again(lab):
    assert python(lab, "a0", WITH_DEVICE, """
        fd = os.open("/dev/infiniband/rdma_cm", os.O_RDWR)
        libc.fdopen.restype = ctypes.c_void_p
        libc.fclose(ctypes.c_void_p(libc.fdopen(fd, b"w")))
        assert os.open("reused", os.O_WRONLY | os.O_CREAT) == fd
        os.write(fd, b"the user's own bytes")
        print(open("reused").read())
        """) == "the user's own bytes\n"


def test_errno_is_left_alone_by_calls_that_succeed(lab):
    python(lab, "a0", WITH_DEVICE, """
        ctypes.set_errno(77)
        libc.gethostname(ctypes.create_string_buffer(64), 64)
        libc.if_nametoindex(b"cnuas0")
        assert libc.close(libc.dup(libc.open(b"/dev/infiniband/rdma_cm", 2))) == 0
        assert ctypes.get_errno() == 77
        """)


def test_blades_have_names_addresses_and_interfaces(lab):
    own, other = lab.address("a1"), lab.address("b7")
    python(lab, "a1", f"""
        import fcntl, os, socket, struct, subprocess
        assert socket.gethostname() == os.uname().nodename == socket.getfqdn() == "a1"
        assert socket.gethostbyname("b7") == socket.gethostbyname_ex("B7")[2][0] == "{other}"
        assert socket.getaddrinfo("b7", 80, flags=socket.AI_CANONNAME)[0][3:] == ("b7", ("{other}", 80))
        assert socket.gethostbyaddr("{other}")[0] == "b7"
        assert socket.getnameinfo(("{other}", 7), socket.NI_NUMERICSERV) == ("b7", "7")
        assert socket.gethostbyname("localhost") == "127.0.0.1"

        assert [name for _, name in socket.if_nameindex()] == ["lo", "cnuas0"]
        assert socket.if_indextoname(socket.if_nametoindex("cnuas0")) == "cnuas0"
        SIOCGIFADDR = 0x8915
        answer = fcntl.ioctl(socket.socket(), SIOCGIFADDR, struct.pack("40s", b"cnuas0"))
        assert socket.inet_ntoa(answer[20:24]) == "{own}"
        assert subprocess.check_output(["hostname", "-I"], text=True).split() == ["{own}"]
        """)


@pytest.mark.parametrize("family", ["AF_INET", "AF_INET6"])
def test_two_blades_serve_one_port_and_see_who_calls(lab, family):
    serve = textwrap.dedent(f"""
        import socket
        listener = socket.socket(socket.{family})
        listener.bind(("", 6000))
        listener.listen()
        while True:
            connection, (caller, *_) = listener.accept()
            connection.sendall(f"{{socket.gethostname()}} {{caller.removeprefix('::ffff:')}}".encode())
            connection.recv(1)
        """)
    servers = [lab.serve(blade, "/usr/bin/python3", "-c", serve, ready=6000) for blade in ("a0", "a1")]
    answers = python(lab, "a1", """
        import socket
        for host in ("a0", "a1", "127.0.0.1"):
            print(socket.create_connection((host, 6000)).recv(100).decode())
        """)
    for server in servers:
        server.kill()
    assert answers.splitlines() == [f"{name} {lab.address('a1')}" for name in ("a0", "a1", "a1")]


def test_a_server_on_the_hosts_own_loopback_stays_in_reach(lab):
    python(lab, "a0", """
        import socket
        listener = socket.create_server(("127.0.0.1", 0))
        assert socket.create_connection(listener.getsockname()).getpeername()[0] == "127.0.0.1"
        """)


def test_the_users_own_preload_still_sees_calls_even_before_ours_is_set_up(lab):
    library = compile_program(lab, "spy.so", r"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        extern "C" FILE* fopen(const char* path, const char* mode) {
          if (strstr(path, "wanted")) fputs("spied\n", stderr);
          return reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"))(path, mode);
        }
        __attribute__((constructor)) static void first() {
          if (access("/dev/infiniband/uverbs0", F_OK) == 0) fputs("early\n", stderr);
        }""", "-shared", "-fPIC")
    run = lab.run("a0", "sed", "", lab.write("wanted", ""), env={"LD_PRELOAD": library})
    assert run.stderr.split()[-2:] == ["early", "spied"]
    server, _ = lab.pair("a0", "b0", *PINGPONG, env={"LD_PRELOAD": library})
    assert "20 iters" in server.stdout


def test_under_address_sanitizer(make_lab):
    lab = make_lab(file='version = 1\n[[rack]]\nname = "a"\nblades = 1\nadapters_per_blade = 2\n')
    program = compile_program(lab, "sanitized", """
        #include "endpoint.cc"
        int main(int argc, char**) {
          verbs_check::Pair pair;
          pair.a.post(IBV_WR_RDMA_WRITE, 5000);
          if (pair.a.next_completion().status != 0 || pair.b.at(0, 5000) != pair.a.at(0, 5000)) return 3;
          return argc > 1 ? pair.a.at(0, 8).data()[8] : 0;
        }""", "-std=c++20", "-fsanitize=address", f"-I{ROOT}/tests/verbs", f"-I{ROOT}/src", "-libverbs")
    # The program frees nothing, and the leak checker needs to trace it, which containers may forbid.
    options = {"env": {"ASAN_OPTIONS": "detect_leaks=0"}}
    assert lab.run("a0", program, **options).stderr == ""
    assert "heap-buffer-overflow" in lab.run("a0", program, "overflow", check=False, **options).stderr


def test_under_valgrind(lab):
    server, client = lab.pair("a0", "b0", "valgrind", "--error-exitcode=9", *PINGPONG)
    assert "20 iters" in server.stdout and "invalid data" not in server.output
    assert "ERROR SUMMARY: 0 errors" in client.stderr


def test_under_gdb(lab):
    steps = ["set breakpoint pending on", "break ibv_dereg_mr", "run", "continue"]
    debugger = ["gdb", "-q", "-nx", "-batch", *(word for step in steps for word in ("-ex", step)), "--args"]
    server, client = lab.pair("a0", "b0", *PINGPONG, client=[*debugger, *PINGPONG, "a0"])
    assert re.search(r"Breakpoint 1[.\d]*, ", client.stdout) and "exited normally" in client.stdout
    assert "20 iters" in server.stdout and "invalid data" not in server.output
