#!/usr/bin/env bats
# contrib/check-layers, which contrib/lint runs on the whole tree.

load ../cluster/helpers

# check FOLDER HEADER
check() {
  mkdir -p "$BATS_TEST_TMPDIR/$1"
  echo "#include $2" >"$BATS_TEST_TMPDIR/$1/file.cpp"
  env --chdir "$BATS_TEST_TMPDIR" "$REPO/contrib/check-layers" "$1/file.cpp"
}

@test "a folder may use what the table gives it, and nothing else" {
  check daemon '"config/job/options.hpp"'
  check spank '<slurm/spank.h>'
  refute check common '"config/job/options.hpp"'
  refute check client '"daemon/service.hpp"'
  refute check spank '"config/site/site_config.hpp"'
  refute check launcher/protocol '"config/site/site_config.hpp"'
  refute check config/job '"config/site/site_config.hpp"'
  check launcher/host '"config/site/site_config.hpp"'
  refute check launcher '<slurm/slurm.h>'
  refute check daemon '<mpi.h>'
  refute check daemon '<dpu_offload.h>'
  check client/mpi/messages '"client/mpi/buffers/view.hpp"'
  refute check client/mpi/core '"client/mpi/messages/inbox.hpp"'
  refute check client/mpi/messages '"client/mpi/collectives/call.hpp"'
  refute check client/policy '"client/mpi/core/host.hpp"'
  refute check config '"../launcher/protocol/resident.hpp"'
}
