#pragma once

#include <string>
#include <vector>

namespace dpuo::mpi {

// What `usage` calls the program that has this command line: the name of its file, or of the script
// or module that an interpreter runs.
std::string program_name(const std::vector<std::string_view>& words);

std::string own_program_name();

}  // namespace dpuo::mpi
