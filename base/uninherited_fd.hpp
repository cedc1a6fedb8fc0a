#pragma once

#include <memory>

#include "base/posix.hpp"

namespace forebay {

// Owns a descriptor that the child of a fork closes at once. So no child keeps the file's locks or
// its space, even after its parent has died.
class UninheritedFd {
 public:
  UninheritedFd(UniqueFd fd = UniqueFd());

  [[nodiscard]] int get() const { return entry_ ? entry_->fd.get() : -1; }
  explicit operator bool() const { return get() >= 0; }

  struct Entry {
    UniqueFd fd;
    std::uint64_t device;
    std::uint64_t inode;
  };

 private:
  struct Forget {
    void operator()(Entry* entry) const noexcept;
  };

  std::unique_ptr<Entry, Forget> entry_;
};

}  // namespace forebay
