#include "frontends/preload/session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/checksum.hpp"
#include "base/text.hpp"

namespace forebay::preload {
namespace {

constexpr double kSilentSeconds = 3;

std::string label_for(std::string_view start) {
  return fmt::format("forebay-{}-{}", FOREBAY_VERSION, start);
}

// Not through stdio, whose lock a thread of the program may hold.
void say(const std::string& text) {
  const std::string line = fmt::format("forebay: {}\n", text);
  std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace

Session::Session(std::int64_t started_ns)
    : file_(memory_file(label_for(std::to_string(started_ns)), sizeof(Shared))),
      memory_(Mapping::of_file(file_.get(), sizeof(Shared))) {
  shared().started_ns = started_ns;
}

std::string Session::address() const {
  return fmt::format("{} /proc/{}/fd/{}", started_ns(), ::getpid(), file_.get());
}

Session Session::join(std::int64_t started_ns) {
  const char* const variable = std::getenv(kVariable);
  const std::string address = variable != nullptr ? variable : "";
  const std::size_t space = address.find(' ');
  const std::string path = address.substr(space + 1);
  // The command may have ended, and its process number gone to another program.
  std::error_code gone;
  const std::string target = std::filesystem::read_symlink(path, gone).string();
  if (target.find("memfd:" + label_for(address.substr(0, space))) != std::string::npos &&
      space != std::string::npos) {
    const UniqueFd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (file) return Session(Mapping::of_file(file.get(), sizeof(Shared)));
  }
  return Session(std::move(Session(started_ns).memory_));
}

bool Session::add_note(const std::string& text) const {
  const std::uint64_t digest = checksum(text) | 1U;
  for (Note& note : shared().notes) {
    std::uint64_t found = 0;
    if (note.digest.compare_exchange_strong(found, digest)) {
      note.size = text.copy(note.text.data(), note.text.size());
      return true;
    }
    if (found == digest) return false;
  }
  return false;
}

std::vector<std::string> Session::notes() const {
  std::vector<std::string> texts;
  for (const Note& note : shared().notes) {
    if (note.size > 0)
      texts.emplace_back(note.text.data(), std::min(note.size.load(), note.text.size()));
  }
  return texts;
}

void SessionNotes::show(const std::string& warning) { say("warning: " + warning); }

void SessionNotes::progress(std::string_view task, std::uint64_t /*done*/,
                            std::uint64_t /*total*/) {
  if (std::exchange(task_, task) != task) task_start_ = Clock::now();
  if (has_spoken_ || seconds_since(task_start_) < kSilentSeconds) return;
  has_spoken_ = true;
  say(fmt::format("{}; later runs will not need to", take_until(task, ',')));  // Without its unit.
}

}  // namespace forebay::preload
