# shellcheck shell=bash
# What a cluster test loads. A file starts its own sandbox with `cluster_up` in setup_file; after
# each test the cluster must be clean, and after the last it goes down.

bats_require_minimum_version 1.5.0

REPO=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd -P)
export REPO

# shellcheck source=tests/cluster/helpers/api.bash
source "$REPO/tests/cluster/helpers/api.bash"
# shellcheck source=tests/cluster/helpers/assert.bash
source "$REPO/tests/cluster/helpers/assert.bash"
# shellcheck source=tests/cluster/helpers/cluster.bash
source "$REPO/tests/cluster/helpers/cluster.bash"
# shellcheck source=tests/cluster/helpers/control.bash
source "$REPO/tests/cluster/helpers/control.bash"
# shellcheck source=tests/cluster/helpers/jobs.bash
source "$REPO/tests/cluster/helpers/jobs.bash"
# shellcheck source=tests/cluster/helpers/pmix.bash
source "$REPO/tests/cluster/helpers/pmix.bash"
# shellcheck source=tests/cluster/helpers/probe.bash
source "$REPO/tests/cluster/helpers/probe.bash"

teardown() {
  undo_edits
  cluster_teardown
}
teardown_file() { cluster_down; }
