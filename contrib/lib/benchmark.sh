# shellcheck shell=bash
# Sandboxes for the benchmarks. DPUO_SANDBOX names the one that is meant.

# shellcheck source=contrib/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

# The srun option for Open MPI forced eager.
# shellcheck disable=SC2034
readonly eager=--export=ALL,OMPI_MCA_btl_tcp_eager_limit=8388608,OMPI_MCA_btl_tcp_max_send_size=8388608

sandbox() { "$repo/contrib/sandbox/sandbox" "$@"; }

# restart SANDBOX_OPTION...: starts it anew. It ends with the calling script at the latest.
restart() {
  local said
  sandbox down
  said=$(sandbox up --no-build --owner $$ "$@" 2>&1) || die "the sandbox did not start: $said"
}

# Without TreeWidth, Slurm's PMIx barrier may not wait, which can crash a run on the host MPI.
fresh() { restart --slurm-conf TreeWidth=2 "$@"; }

# use_profile yes|no: makes the site's profile the first time.
use_profile() {
  local node file
  file=$(sandbox share)/profile.toml
  [[ $1 == no || -e $file ]] ||
    sandbox run dpu-offload-site-check --write-profile "$file" --ntasks-per-node=1 >&2
  for node in node1 node2; do
    sandbox exec $node sed -i '/^defaults\.profile/d' /etc/dpu-offload/site.toml
    [[ $1 == no ]] || sandbox exec $node sed -i "/^version/a defaults.profile = \"$file\"" /etc/dpu-offload/site.toml
  done
}
