#include "io/remote/remote_store.hpp"

#include "forebay/error.hpp"

namespace forebay {

bool is_url(std::string_view name) {
  return name.starts_with("s3://") || name.starts_with("http://") || name.starts_with("https://");
}

std::shared_ptr<const Store> open_remote_store(const std::string& /*url*/, Notes& /*notes*/) {
  throw DataError("URLs are not read");
}

}  // namespace forebay
