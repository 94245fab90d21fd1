"""Builds C and C++ programs against the installed package, outside the checkout. `make test-package` runs this."""

import os
import shlex
import shutil
import subprocess

import documented
import pytest
import trimtab
from frozen.examples import each_release, unpack
from programs import ROOT, SANITIZERS, WARNINGS, output_of

CXX_FLAGS = [*WARNINGS, *SANITIZERS, "-Wconversion", "-Wshadow", "-fno-exceptions", "-fno-rtti"]
USAGE = "usage: proxy PORT SYNC_PORT\n"
DECIDED_ALONE = """\
1000 served, 0 shed, 2 ready: request 10 and admit 25%
250 served, 750 shed, 2 ready: request 10 and admit 25%
250 served, 750 shed, 10 ready: request 10 and admit 100%
1000 served, 0 shed, 10 ready: request 10 and admit 100%
"""
SAID = {"0.1.0": DECIDED_ALONE, "0.2.0": DECIDED_ALONE}


def install(**variables):
    output_of("make", "install-lib", *(f"{name}={value}" for name, value in variables.items()))


def pkg_config(libdir, *options):
    path = f"PKG_CONFIG_LIBDIR={libdir / 'pkgconfig'}"
    return shlex.split(output_of("env", path, "pkg-config", *options, "trimtab"))


def compiled(compiler, source, folder, *flags):
    output_of(*compiler, shutil.copy(source, folder), *flags, "-o", folder / "program")
    return folder / "program"


def cmake(prefix, folder, edit=("", ""), root=ROOT):
    source = shutil.copytree(root / "examples/cpp", folder / "source")
    (source / "CMakeLists.txt").write_text((source / "CMakeLists.txt").read_text().replace(*edit, 1))
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={' '.join(CXX_FLAGS)}"]
    output_of("cmake", "-S", source, "-B", folder / "build", *flags)
    output_of("cmake", "--build", folder / "build")
    return folder / "build" / "proxy"


def is_dynamic(program):
    return "Shared library: [libtrimtab.so.2]" in output_of("readelf", "-d", program)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "R&D tools"
    install(PREFIX=prefix)
    return prefix


@pytest.mark.parametrize("shared", [True, False])
def test_c_builds_with_pkg_config(prefix, tmp_path, shared):
    lib = prefix / "lib"
    assert pkg_config(lib, "--modversion") == [trimtab.__version__]
    libraries = [*pkg_config(lib, "--libs"), f"-Wl,-rpath,{lib}"] if shared else [lib / "libtrimtab.a"]
    compiler = [os.environ.get("CC", "cc"), "-std=c99", *WARNINGS, *SANITIZERS, *pkg_config(lib, "--cflags")]
    program = compiled(compiler, ROOT / "examples/c/host.c", tmp_path, *libraries)
    assert output_of(program).startswith("0 ms: Scale from 4 to 9")
    assert is_dynamic(program) == shared


@pytest.mark.parametrize("target", ["trimtab::trimtab", "trimtab::static"])
def test_cpp_builds_with_cmake(prefix, tmp_path, target):
    program = cmake(prefix, tmp_path, ("trimtab::trimtab", target))
    assert output_of(program) == USAGE
    assert is_dynamic(program) == (target == "trimtab::trimtab")


def assert_the_fragments_run(root, prefix, folder):
    found = [code for page in documented.pages(root) for kind, code in documented.blocks(page) if kind == "cpp"]
    assert found
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", *CXX_FLAGS, *pkg_config(prefix / "lib", "--cflags")]
    for code in found:
        (folder / "fragment.inc").write_text(code)
        program = compiled(compiler, ROOT / "tests/package/fragment.cpp", folder, prefix / "lib/libtrimtab.a")
        assert output_of(program) == "17\n"


def test_the_manuals_cpp_runs(prefix, tmp_path):
    assert_the_fragments_run(ROOT, prefix, tmp_path)


@each_release
def test_each_releases_cpp_still_runs(prefix, tmp_path, release):
    root = unpack(release, tmp_path / "release")
    assert output_of(cmake(prefix, tmp_path, root=root)) == SAID.get(release.name, USAGE)
    assert_the_fragments_run(root, prefix, tmp_path)


def test_cmake_refuses_a_release_that_is_too_old(prefix, tmp_path):
    with pytest.raises(AssertionError, match="compatible"):
        cmake(prefix, tmp_path, ("trimtab 0.3", "trimtab 999"))


def test_a_staged_tree_names_its_destination_and_works_where_it_is(tmp_path):
    stage = tmp_path / "stage"
    install(DESTDIR=stage, PREFIX=tmp_path / "usr", LIBDIR="lib/deeper")
    staged = stage / (tmp_path / "usr").relative_to("/")
    assert not (tmp_path / "usr").exists()
    assert sorted(str(path.relative_to(staged)) for path in stage.rglob("*") if path.is_file()) == [
        "include/trimtab.h",
        "include/trimtab.hpp",
        "include/trimtab_host.h",
        "lib/deeper/cmake/trimtab/trimtab-config-version.cmake",
        "lib/deeper/cmake/trimtab/trimtab-config.cmake",
        "lib/deeper/libtrimtab.a",
        "lib/deeper/libtrimtab.so",
        "lib/deeper/libtrimtab.so.2",
        "lib/deeper/pkgconfig/trimtab.pc",
    ]
    assert pkg_config(staged / "lib/deeper", "--libs") == [f"-L{tmp_path}/usr/lib/deeper", "-ltrimtab"]
    assert output_of(cmake(staged / "lib/deeper/cmake", tmp_path)) == USAGE


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_the_wrapper_translates_every_field(prefix, tmp_path, standard):
    rules = [{"target": {"metric": "cpu", "value": 0.5}}]
    policy = trimtab.Policy.from_dict({"max": 50, "down": {"window": "1m"}, "rules": rules})
    (tmp_path / "policy.inc").write_text(",".join(map(str, policy.to_bytes())))
    compiler = [os.environ.get("CXX", "c++"), f"-std={standard}", *CXX_FLAGS, *pkg_config(prefix / "lib", "--cflags")]
    program = compiled(compiler, ROOT / "tests/package/wrapper.cpp", tmp_path, prefix / "lib/libtrimtab.a")
    table = trimtab.read_log(subprocess.run([program], stdout=subprocess.PIPE, check=True).stdout, policy=policy)
    wanted = {"t_ms": 1000, "unix_ms": 7000, "admitted": 0.5, "status_replicas": 3, "commanded_ms": 2000}
    wanted |= {"metric.cpu": [1.0, 1.0], "metric_t_ms.cpu": 900, "desired": 8, "other_desired": 8}
    assert table[list(wanted)].to_dict("records") == [wanted]
