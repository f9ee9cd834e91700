"""Stands in for ConanCenter's Eigen with the headers in EIGEN_DIR, so the test needs no remote."""

import os

from conan import ConanFile
from conan.tools.files import copy


class Eigen(ConanFile):
    name = "eigen"
    version = "3.4.0"
    package_type = "header-library"

    def package(self) -> None:
        copy(self, "*", os.environ["EIGEN_DIR"], os.path.join(self.package_folder, "include"))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.set_property("cmake_file_name", "Eigen3")
        self.cpp_info.set_property("cmake_target_name", "Eigen3::Eigen")
