#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"

namespace forebay {

// The directory that the option `index` names. Hosts and users share its files, which appear whole
// and never change. It needs no locks of the file system, since those of a cluster's are often
// local to each host. A failure costs a warning, and work that is done twice. Thread-safe.
class IndexDirectory {
 public:
  // Creates it if it is missing. `notes` must outlive it. Throws OptionError for a URL.
  IndexDirectory(const std::filesystem::path& path, Notes& notes);

  // False from the first store() that fails. It then claims nothing, so that nobody waits for it.
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] bool has(const std::string& name) const;
  // Whether the file is there, and `adopt` takes a copy of it to be sound.
  using Adopt = std::function<bool(Mapping image)>;
  bool load(const std::string& name, const Adopt& adopt) const;
  void store(const std::string& name, Bytes image) const;

  // Calls `make`, which should store the file, unless that exists or another process is making it.
  // Returns whether it did.
  bool make_if_unclaimed(const std::string& name, const std::function<void()>& make) const;
  // Either `adopt` takes the file, or `make` is called. Waits while another process is making it,
  // and shows that as the progress of `waiter`.
  void load_or_make(const std::string& name, const Adopt& adopt, const std::function<void()>& make,
                    Notes& waiter) const;

 private:
  [[nodiscard]] std::filesystem::path claim_of(const std::string& name) const;

  std::filesystem::path path_;
  Notes& notes_;
  mutable std::atomic<bool> is_writable_ = false;
};

}  // namespace forebay
