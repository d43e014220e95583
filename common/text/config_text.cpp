#include "common/text/config_text.hpp"

namespace dpuo {
namespace {

// Only comments hold more than ASCII, so other characters need not survive.
std::string narrow(std::string_view utf16, size_t low_byte) {
  std::string text;
  for (size_t i = 0; i + 1 < utf16.size(); i += 2) {
    const char low = utf16[i + low_byte];
    const bool ascii = utf16[i + 1 - low_byte] == 0 && static_cast<unsigned char>(low) < 0x80;
    text += ascii ? low : '?';
  }
  return text;
}

std::string with_unix_line_ends(std::string_view saved) {
  std::string text;
  text.reserve(saved.size());
  char previous = 0;
  for (const char c : saved) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

}  // namespace

std::string plain_text(std::string_view saved) {
  if (saved.starts_with("\xff\xfe")) return with_unix_line_ends(narrow(saved.substr(2), 0));
  if (saved.starts_with("\xfe\xff")) return with_unix_line_ends(narrow(saved.substr(2), 1));
  if (saved.starts_with("\xef\xbb\xbf")) saved.remove_prefix(3);
  return with_unix_line_ends(saved);
}

}  // namespace dpuo
