#include "forebay_feed.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

namespace forebay_caffe {
namespace {

// In `places_`, for a rank that has left, and for a rank that has yet to join.
constexpr std::uint64_t kGone = UINT64_MAX;
constexpr std::uint64_t kExpected = UINT64_MAX - 1;

void check(forebay_status status) {
  if (status != FOREBAY_OK) throw std::runtime_error(forebay_error_message());
}

forebay_loader* create_loader(const Feed::Request& request) {
  forebay_options* options = nullptr;
  check(forebay_options_from_environment(&options));
  const std::unique_ptr<forebay_options, void (*)(forebay_options*)> owned(options,
                                                                           forebay_options_destroy);
  for (const auto& setting : request.settings)
    check(forebay_options_set(options, setting.first.c_str(), setting.second.c_str()));
  forebay_loader* loader = nullptr;
  check(forebay_loader_create(request.source.c_str(), options, &loader));
  return loader;
}

}  // namespace

std::shared_ptr<Feed> Feed::join(const Request& request) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Feed>> by_group;
  const std::lock_guard<std::mutex> lock(mutex);
  std::shared_ptr<Feed> feed = request.group.empty() ? nullptr : by_group[request.group].lock();
  if (!feed || !feed->admit(request.rank))
    by_group[request.group] = feed = std::make_shared<Feed>(request);

  const unsigned rank = request.rank;
  return {feed.get(), [feed, rank](Feed* /*same*/) {
            const std::lock_guard<std::mutex> leaving(feed->mutex_);
            feed->places_[rank] = kGone;
          }};
}

Feed::Feed(const Request& request)
    : loader_(create_loader(request), forebay_loader_destroy),
      most_head_start_(request.most_head_start),
      places_(request.ranks, request.group.empty() ? kGone : kExpected) {
  places_.at(request.rank) = request.rank;
  check(forebay_loader_start_epoch(loader_.get(), 0, nullptr));
}

bool Feed::admit(unsigned rank) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (rank >= places_.size() || places_[rank] != kExpected || first_place_ > 0) return false;
  places_[rank] = rank;
  return true;
}

Feed::Record Feed::peek(unsigned rank) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return record_at(places_[rank]);
}

Feed::Record Feed::take(unsigned rank) {
  const std::lock_guard<std::mutex> lock(mutex_);
  Record record = record_at(places_[rank]);
  places_[rank] += places_.size();
  return record;
}

void Feed::drop_what_all_have_passed() {
  const std::uint64_t slowest = *std::min_element(places_.begin(), places_.end());
  const bool is_anyone_expected = std::count(places_.begin(), places_.end(), kExpected) > 0;
  if (is_anyone_expected && slowest / places_.size() <= most_head_start_) return;
  while (!batches_.empty() &&
         first_place_ + forebay_batch_size(batches_.front().get()) <= slowest) {
    first_place_ += forebay_batch_size(batches_.front().get());
    batches_.pop_front();
  }
}

Feed::Record Feed::record_at(std::uint64_t place) {
  while (place >= end_place_) {
    drop_what_all_have_passed();
    forebay_batch* batch = nullptr;
    check(forebay_loader_next(loader_.get(), &batch));
    if (batch == nullptr) {
      check(forebay_loader_start_epoch(loader_.get(), ++epoch_, nullptr));
      continue;
    }
    batches_.emplace_back(batch, forebay_batch_destroy);
    end_place_ += forebay_batch_size(batch);
  }
  std::size_t index = place - first_place_;
  auto batch = batches_.begin();
  for (; index >= forebay_batch_size(batch->get()); ++batch)
    index -= forebay_batch_size(batch->get());
  forebay_tensor bytes{};
  const char* const first_field = forebay_batch_field_name(batch->get(), 0);
  check(forebay_batch_record(batch->get(), first_field, index, &bytes));
  return {*batch, bytes.data, bytes.size_bytes, forebay_batch_ids(batch->get())[index], index};
}

}  // namespace forebay_caffe
