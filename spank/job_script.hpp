#pragma once

#include "spank/slurm.hpp"

namespace dpuo::spank {

void run_prolog(const Call& call);
void run_epilog(const Call& call);

}  // namespace dpuo::spank
