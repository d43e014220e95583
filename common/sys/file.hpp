#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace dpuo {

// Reads a whole regular file. Throws Errc::limit if it holds more than `limit` bytes.
std::string read_file(const std::string& path, size_t limit);

// As read_file, but refuses a file that is another user's or that group or others may access.
std::string read_private_file(const std::string& path, size_t limit);

// Writes beside `path` and renames, so that a reader sees the old content or all of the new.
void replace_file(const std::string& path, std::string_view content, mode_t mode);

// Throws if `path` exists.
void create_file(const std::string& path, std::string_view content, mode_t mode);

// Adds all of `lines` to a file that is open for reading and appending, or none of them. They start
// on a line of their own, also after a writer that died in the middle of one.
void append_lines(int fd, std::string_view lines);

// Makes `path` and its missing parents, whatever the umask. Parents get mode 0755.
void make_folders(const std::string& path, mode_t mode);

// Removes a file or a tree, if it is there, without following links.
void remove_tree(const std::string& path) noexcept;

// The names in a folder, sorted; none if it is missing.
std::vector<std::string> list_folder(const std::string& path);

// Empty if `path` is no link that we may read.
std::string link_target(const std::string& path);

bool file_exists(const std::string& path);
std::string parent_folder(const std::string& path);

// What follows the last slash.
inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace dpuo
