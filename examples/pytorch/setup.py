"""Compiles the binding against the installed PyTorch and this checkout's headers."""

import os
from pathlib import Path

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

RNNKIT = Path(__file__).resolve().parents[2] / "include"
EIGEN = Path(os.environ.get("EIGEN_INCLUDE_DIR", "/usr/include/eigen3"))

if not (EIGEN / "Eigen" / "Core").exists():
    raise SystemExit(f"No Eigen in {EIGEN}: install libeigen3-dev, or set EIGEN_INCLUDE_DIR.")

setup(
    ext_modules=[
        CppExtension(
            "rnnkit_torch._binding",
            ["binding.cpp", "kernels.cpp"],
            include_dirs=[str(RNNKIT), str(EIGEN)],
            # Without OpenMP, at::parallel_for quietly runs on one thread.
            extra_compile_args=["-O2", "-g0", "-fopenmp"],
            extra_link_args=["-fopenmp"],
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    # setuptools does not see a changed header. Ninja does, and still skips what is up to date.
    options={"build_ext": {"force": True}},
)
