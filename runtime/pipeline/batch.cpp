#include "forebay/batch.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "runtime/pipeline/batch_pool.hpp"

namespace forebay {

std::string_view Tensor::name() const { return column_->name(); }
ElementType Tensor::type() const { return column_->type(); }
const void* Tensor::data() const { return column_->bytes().data(); }
std::size_t Tensor::size_bytes() const { return column_->bytes().size(); }
bool Tensor::dense() const { return column_->dense(); }
std::span<const std::int64_t> Tensor::shape() const { return column_->shape(); }
std::span<const std::uint64_t> Tensor::offsets() const { return column_->offsets(); }
std::span<const std::byte> Tensor::record(std::size_t index) const {
  return column_->record(index);
}
std::span<const std::int64_t> Tensor::record_shape(std::size_t index) const {
  return column_->record_shape(index);
}

Batch::Batch(std::unique_ptr<StagedBatch> staged) : staged_(std::move(staged)) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch::~Batch() { BatchPool::give_back(std::move(staged_)); }

Batch& Batch::operator=(Batch&& other) noexcept {
  BatchPool::give_back(std::exchange(staged_, std::move(other.staged_)));
  return *this;
}

std::size_t Batch::size() const { return ids().size(); }

std::size_t Batch::padding() const { return staged_->padding(); }

std::span<const std::uint64_t> Batch::ids() const { return staged_->ids(); }

std::vector<Tensor> Batch::fields() const {
  std::vector<Tensor> fields;
  for (const Column& column : staged_->columns()) fields.push_back(Tensor(column));
  return fields;
}

void Batch::use_on(void* stream) const { staged_->lend_to(stream); }

void Batch::wait_for_gpu() const { staged_->wait_for_gpu(); }

Tensor Batch::operator[](std::string_view name) const {
  for (const Column& column : staged_->columns()) {
    if (column.name() == name) return Tensor(column);
  }
  std::string names;
  for (const Column& column : staged_->columns()) {
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", column.name());
  }
  throw Error(fmt::format("this dataset has no field '{}'; it has {}", name, names));
}

}  // namespace forebay
