"""Builds the checkout that holds this file: `spack repo add contrib/packaging/spack`."""
from pathlib import Path

from spack.package import CMakePackage, conflicts, depends_on, variant, version


class DpuOffload(CMakePackage):  # type: ignore[misc]
    """Moves the MPI traffic of Slurm jobs to the nodes' BlueField DPUs."""

    git = Path(__file__).resolve().parents[5].as_uri()

    version("main", branch="main")

    variant("host", default=True, description="The Slurm plugin, the command and the libraries")
    variant("dpu", default=True, description="The agent and the daemon")
    conflicts("~host~dpu", msg="there is nothing to build")
    conflicts("%gcc@:10", msg="it needs C++20")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2:", type="build")
    depends_on("fmt@8.1:")
    depends_on("hwloc@2.1:")
    depends_on("openssl@1.1.1:")
    depends_on("tomlplusplus@3:")
    depends_on("ucx@1.12:")
    depends_on("nlohmann-json@3.9:", type="build", when="+host")
    depends_on("elfutils", when="+host")
    depends_on("pmix", when="+host")
    # Declare the cluster's own as an external: Slurm loads only a plugin built for its release.
    depends_on("slurm@22-05:", when="+host")

    def cmake_args(self) -> "list[str]":
        return [
            self.define_from_variant("DPUO_HOST", "host"),
            self.define_from_variant("DPUO_DPU", "dpu"),
        ]
