# shellcheck shell=bash
# Debian unstable's PMIx is too new for its Slurm, which therefore has no plugin for it. In every
# other tree, a missing plugin fails the tests. To run the skipped ones there, put an mpi_pmix plugin
# that was built against PMIx 5 into the tree.

slurm_lacks_pmix() {
  [[ ${DPUO_TREE:-} == debian-unstable ]] && ! compgen -G '/usr/lib/*/slurm-wlm/mpi_pmix*.so' >/dev/null
}

need_pmix() { ! slurm_lacks_pmix || skip "this Slurm has no PMIx plugin"; }

# Most tests want some MPI job, and not Open MPI's. This filter gives them MPICH.
as_mpich() { sed -z 's/--mpi=pmix/--mpi=pmi2/g; s/\b\(probe\|mpi_cases\|exchange\)\.openmpi/\1.mpich/g' "$@"; }
