"""The Conan 2 recipe. `conan create .` packages the headers and tests the package."""

import re
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy


class Rnnkit(ConanFile):
    name = "rnnkit"
    description = "Header-only RNN kernels for CPUs"
    license = "MIT"
    topics = ("rnn", "lstm", "gru", "header-only")
    package_type = "header-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    exports_sources = "include/*", "LICENSE"
    no_copy_source = True
    test_package_folder = "tests/packaging/test_package"

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/rnnkit/version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define RNNKIT_VERSION_[A-Z]+ (\d+)", header))

    def requirements(self) -> None:
        self.requires("eigen/[>=3.4.0 <6]", transitive_headers=True)

    def validate(self) -> None:
        if self.settings.get_safe("compiler.cppstd"):
            check_min_cppstd(self, 17)

    def package_id(self) -> None:
        self.info.clear()

    def package(self) -> None:
        copy(self, "include/*", self.source_folder, self.package_folder)
        copy(self, "LICENSE", self.source_folder, str(Path(self.package_folder, "licenses")))

    def package_info(self) -> None:
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.set_property("cmake_config_version_compat", "AnyNewerVersion")
