"""Hands the build of gtsops._core to CMake and Ninja. The metadata is in pyproject.toml."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cmake
import ninja
import pybind11
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        program = Path(cmake.CMAKE_BIN_DIR, "cmake")
        output = Path(self.get_ext_fullpath(ext.name)).resolve().parent
        jobs = ["--parallel", os.environ["MAX_JOBS"]] if "MAX_JOBS" in os.environ else []
        # Always from scratch: a kept folder would remember another compiler or environment.
        with tempfile.TemporaryDirectory() as folder:
            settings = [
                f"-DCMAKE_MAKE_PROGRAM={Path(ninja.BIN_DIR, 'ninja')}",
                f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={output}",
                f"-DPython_EXECUTABLE={sys.executable}",
                f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            ]
            subprocess.run([program, "-S", ".", "-B", folder, "-G", "Ninja", *settings], check=True)
            subprocess.run([program, "--build", folder, *jobs], check=True)


# Nearly every point-network repository has its own top-level `models`, so ours is a subpackage.
FOLDERS = {"gtsops": "gtsops", "gtsops.benchmarks": "benchmarks", "gtsops.models": "models"}

setup(
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(f"{name}.{sub}" for name, folder in FOLDERS.items() for sub in find_packages(folder)),
    ],
    ext_modules=[Extension("gtsops._core", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
