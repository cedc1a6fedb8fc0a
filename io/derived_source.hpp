#pragma once

#include "io/source.hpp"

namespace forebay {

// A source whose bytes are made from another's. It has that one's name, identity and storage.
class DerivedSource : public Source {
 public:
  DerivedSource(std::shared_ptr<const Source> inner, std::uint64_t size_bytes)
      : inner_(std::move(inner)), size_bytes_(size_bytes) {}

  [[nodiscard]] const Source& inner() const { return *inner_; }

  [[nodiscard]] std::string name() const override { return inner_->name(); }
  [[nodiscard]] std::uint64_t size() const override { return size_bytes_; }
  [[nodiscard]] Identity identity() const override { return inner_->identity(); }
  [[nodiscard]] const Source& storage() const override { return inner_->storage(); }
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override {
    return inner_->is_on_device(device);
  }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] bool is_unpacked_copy() const override { return inner_->is_unpacked_copy(); }
  [[nodiscard]] std::string method() const override { return inner_->method(); }
  void require_unchanged() const override { inner_->require_unchanged(); }
  // All of it, since any of its bytes may come from a touched file.
  [[nodiscard]] std::vector<Extent> take_touched() const override {
    return std::vector<Extent>(inner_->take_touched().empty() ? 0 : 1, {0, size()});
  }
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override {
    return inner_->read_ahead_bytes();
  }

 private:
  std::shared_ptr<const Source> inner_;
  std::uint64_t size_bytes_;
};

}  // namespace forebay
