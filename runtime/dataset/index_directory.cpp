#include "runtime/dataset/index_directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch.hpp"
#include "base/url.hpp"
#include "cache/work_lock.hpp"
#include "forebay/error.hpp"
#include "io/listing.hpp"
#include "io/local/pending_file.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

// A claim is an empty file, whose time its holder keeps fresh. It lapses once a waiter has seen no
// change for this long, or at once if it is far older.
constexpr double kSilenceSeconds = 10;
constexpr std::int64_t kOldClaimNs = 120'000'000'000;

class Claim {
 public:
  Claim(fs::path path, UniqueFd fd) : path_(std::move(path)), fd_(std::move(fd)) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { ::unlink(path_.c_str()); }

 private:
  fs::path path_;
  UniqueFd fd_;
  std::jthread pulse_ = keep_touching(fd_.get(), std::chrono::seconds(1));
};

// By opening it, which makes NFS ask its server.
std::optional<std::int64_t> time_of(const fs::path& claim) {
  const UniqueFd fd(::open(claim.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) return std::nullopt;
  return FileStamp::of(status).modified_ns;
}

// This host's clock may be wrong, so the file server's has to agree.
bool is_old(std::int64_t time, const fs::path& directory) {
  return time < wall_clock_ns() - kOldClaimNs &&
         ::utimensat(AT_FDCWD, directory.c_str(), nullptr, 0) == 0 &&
         time < time_of(directory).value_or(0) - kOldClaimNs;
}

}  // namespace

IndexDirectory::IndexDirectory(const fs::path& path, Notes& notes)
    : path_(with_home(path.native())), notes_(notes) {
  if (is_url(path.native()))
    throw OptionError("index: it must be a directory; for a bucket, name a mount of it");
  std::error_code error;
  fs::create_directories(path_, error);
  is_writable_ = ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0;
  if (error) {
    notes.warn(fmt::format("index: cannot create {}: {}; going on without it", path_.string(),
                           error.message()));
  } else if (!is_writable_) {
    notes.note(fmt::format("{} is read-only, so no index is added to it", path_.string()));
  }
}

fs::path IndexDirectory::claim_of(const std::string& name) const {
  return path_ / (name + ".claim");
}

bool IndexDirectory::has(const std::string& name) const {
  return ::access((path_ / name).c_str(), F_OK) == 0;
}

bool IndexDirectory::load(const std::string& name, const Adopt& adopt) const {
  const fs::path file = path_ / name;
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!fd && (errno == ENOENT || errno == ENOTDIR)) return false;
  struct stat status {};
  if (fd && ::fstat(fd.get(), &status) == 0) {
    // Copied, since a mapping would fault if another host replaced the file.
    Mapping image = map_scratch(static_cast<std::uint64_t>(status.st_size));
    std::span<std::byte> rest = image.bytes();
    for (ssize_t count = 1; count > 0 && !rest.empty();
         rest = rest.subspan(std::max<ssize_t>(count, 0)))
      count = ::read(fd.get(), rest.data(), rest.size());
    if (adopt(std::move(image))) return true;
  }
  notes_.warn(fmt::format(
      "{} has indexes that are damaged, unreadable or from another release; they are made again",
      path_.string()));
  return false;
}

void IndexDirectory::store(const std::string& name, Bytes image) const try {
  if (!is_writable_) return;
  // Not flushed: if a crash tears it, its checksum fails and it is made again.
  PendingFile file(path_ / name);
  if (const int code = write_at(file.fd(), 0, image); code != 0) throw Error(errno_text(code));
  file.publish(path_ / name, true);
} catch (const Error&) {
  is_writable_ = false;
  notes_.warn(fmt::format("{}: indexes cannot be stored there; check its room and its permissions",
                          path_.string()));
}

bool IndexDirectory::make_if_unclaimed(const std::string& name,
                                       const std::function<void()>& make) const {
  if (has(name)) return false;
  std::optional<Claim> claim;
  if (is_writable_) {
    UniqueFd fd(::open(claim_of(name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!fd && errno == EEXIST) return false;
    if (fd) claim.emplace(claim_of(name), std::move(fd));
  } else if (time_of(claim_of(name))) {
    return false;
  }
  // Its last holder may have finished just now.
  if (has(name)) return false;
  make();
  return true;
}

void IndexDirectory::load_or_make(const std::string& name, const Adopt& adopt,
                                  const std::function<void()>& make, Notes& waiter) const {
  const auto start = Clock::now();
  auto heard_at = start;
  std::optional<std::int64_t> latest;
  while (!make_if_unclaimed(name, make)) {
    if (has(name)) return load(name, adopt) ? void() : make();
    const std::optional<std::int64_t> time = time_of(claim_of(name));
    if (time != std::exchange(latest, time)) heard_at = Clock::now();
    if (seconds_since(heard_at) > kSilenceSeconds || (time && is_old(*time, path_))) {
      if (::unlink(claim_of(name).c_str()) != 0 && errno != ENOENT) return make();
      heard_at = Clock::now();
    }
    const double waited = seconds_since(start);
    waiter.progress("waiting for other jobs to index it, seconds",
                    static_cast<std::uint64_t>(waited), 0);
    // A thousand hosts may be asking.
    std::this_thread::sleep_for(duration_of(std::clamp(waited / 10, 0.01, 1.0)));
  }
}

}  // namespace forebay
