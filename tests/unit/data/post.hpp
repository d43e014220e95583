#pragma once

#include <dpu_offload.hpp>

#include "tests/unit/data/scenario.hpp"

namespace dpuo::test {

// Posts the calling rank's part of a scenario through the C API.
dpu_offload::Request post(const dpu_offload::Group& group, Scenario& scenario);
// The same as a persistent request, which is not started.
dpu_offload::Request prepare(const dpu_offload::Group& group, Scenario& scenario);

}  // namespace dpuo::test
