"""Configuring with libraries as Spack and modules install them."""

import json

from support import ROOT, run


def configure(folder, *options, status=0):
    return run(["cmake", "-S", ROOT, "-B", folder / "build", *options], status=status)


def test_cpp_httplib_as_a_cmake_package_and_no_protozero(tmp_path):
    (tmp_path / "httplibConfig.cmake").write_text(
        "add_library(httplib::httplib INTERFACE IMPORTED)\n"
        "target_compile_definitions(httplib::httplib INTERFACE FROM_THE_PACKAGE)\n"
    )
    said = configure(
        tmp_path, f"-Dhttplib_DIR={tmp_path}", "-DMPITAP_PROTOZERO=OFF", "-DMPITAP_UNITY=OFF"
    ).stdout
    assert "there will be no Perfetto output" in said
    commands = {
        row["file"]: row for row in json.loads((tmp_path / "build/compile_commands.json").read_text())
    }
    assert "FROM_THE_PACKAGE" in commands[str(ROOT / "cli/viewer/private_server.cpp")]["command"]
    assert not [file for file in commands if "/writers/perfetto/" in file]
    stand_in = commands[str(ROOT / "writers/perfetto_missing.cpp")]
    run(["sh", "-c", f"{stand_in['command']} -fsyntax-only"], cwd=stand_in["directory"])


def test_a_zstd_without_position_independent_code_is_refused_at_once(tmp_path):
    (tmp_path / "zstd.c").write_text("int table[9]; int* ZSTD_compress(long index) { return &table[index]; }")
    run(["cc", "-c", "-fno-pic", "-mcmodel=large", "zstd.c"], cwd=tmp_path)
    run(["ar", "rc", "libzstd.a", "zstd.o"], cwd=tmp_path)
    assert "cflags=-fPIC" in configure(tmp_path, f"-DZSTD_ARCHIVE={tmp_path}/libzstd.a", status=1).stderr
