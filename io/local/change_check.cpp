#include "io/local/change_check.hpp"

#include "base/checksum.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kPagesOfAFile = 8;  // One from each eighth.
// Past this, files take each other's places.
constexpr std::uint64_t kMostRememberedFiles = 8192;

bool ends_in(const ChangeCheck::File& file, std::uint64_t end) {
  return end > file.start && end <= file.start + file.stamp.size;
}

}  // namespace

ChangeCheck::Page& ChangeCheck::page_of(const File& file, std::uint64_t part) {
  pages_.resize(std::min(files_, kMostRememberedFiles) * kPagesOfAFile);
  return pages_[file.number % kMostRememberedFiles * kPagesOfAFile + part];
}

void ChangeCheck::remember(const File& file, std::uint64_t offset, Bytes bytes) {
  if (offset >= file.stamp.size) return;
  bytes = bytes.first(std::min(kPageBytes, file.stamp.size - offset));
  const std::lock_guard lock(mutex_);
  Page& page = page_of(file, scale(offset, kPagesOfAFile, file.stamp.size));
  if (!ends_in(file, page.end)) page = {file.start + offset + bytes.size(), checksum(bytes)};
}

ChangeCheck::Verdict ChangeCheck::check(const File& file, const FileStamp& now,
                                        const ReadPage& read_page) {
  if (!now.has_size_and_mtime_of(file.stamp)) return Verdict::rewritten;
  if (now.changed_ns == file.stamp.changed_ns) return Verdict::same;

  std::unique_lock lock(mutex_);
  accepted_ns_.resize(files_);
  if (accepted_ns_[file.number] == now.changed_ns) return Verdict::same;
  const std::vector pages(&page_of(file, 0), &page_of(file, 0) + kPagesOfAFile);
  lock.unlock();
  for (const Page& page : pages) {
    if (!ends_in(file, page.end)) continue;
    if (checksum(read_page(round_down(page.end - 1) - file.start)) != page.checksum)
      return Verdict::rewritten;
  }
  lock.lock();
  accepted_ns_[file.number] = now.changed_ns;
  touched_.push_back({file.start, file.stamp.size});
  return Verdict::touched;
}

std::vector<Extent> ChangeCheck::take_touched() {
  const std::lock_guard lock(mutex_);
  return std::exchange(touched_, {});
}

}  // namespace forebay
