#include "frontends/cli/loader/state_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/option_table.hpp"
#include "formats/text_lines.hpp"
#include "io/local/pending_file.hpp"

namespace forebay::cli {

ResumeState read_state(const std::filesystem::path& file) {
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> piece{};
  ssize_t count = fd ? 1 : -1;
  while (count > 0 && text.size() <= ResumeState::kLongestBytes) {
    count = ::read(fd.get(), piece.data(), piece.size());
    text.append(piece.data(), std::max<ssize_t>(count, 0));
  }
  if (count < 0) {
    throw Error(fmt::format("{}: cannot read it: {}; give --resume a file that --save-state wrote",
                            file.string(), errno_text()));
  }
  return with_option_name(file.string(), [&] { return ResumeState(decoded_text(text, "")); });
}

void write_state(const std::filesystem::path& file, const std::string& state) {
  PendingFile pending(file);
  pending.append(as_bytes(state + '\n'));
  pending.sync();
  pending.publish(file, true);
}

}  // namespace forebay::cli
