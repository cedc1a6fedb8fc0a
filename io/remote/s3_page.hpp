#pragma once

#include <fmt/core.h>

#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/object_source.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {

// Of an s3:// path.
inline std::string key_in(const std::string& path) {
  const std::string rest = Url::parse(path).path;
  return rest.empty() ? "" : rest.substr(1);
}

// What the keys in a folder start with.
inline std::string prefix_in(const std::string& folder) {
  const std::string key = key_in(folder);
  return key.empty() || key.ends_with('/') ? key : key + '/';
}

// One reply to ListObjectsV2.
class S3Page {
 public:
  // `more` has further parameters.
  static Get request(const std::string& folder, const std::string& more) {
    // XML cannot hold every key, so they are asked for escaped.
    return {folder, fmt::format("list-type=2&delimiter=%2F&encoding-type=url&prefix={}{}",
                                percent_encoded(prefix_in(folder)), more)};
  }

  // Both must outlive it. Throws DataError unless the reply is a listing.
  S3Page(const std::string& folder, const Reply& reply) : folder_(folder), xml_(reply.body) {
    if (!reply.is_success()) throw_failure(folder, "list it", reply);
    if (xml_.find("</ListBucketResult>") == std::string_view::npos) malformed("is not a listing");
  }

  [[nodiscard]] bool is_last() const { return element_text(xml_, "IsTruncated") != "true"; }

  // What to ask for next, after the page that `token` gave.
  [[nodiscard]] std::string token_after(const std::string& token) const {
    std::string next = element_text(xml_, "NextContinuationToken");
    if (next.empty() || next == token) malformed("does not lead to the next page");
    return next;
  }

  // With an empty name: an object that marks the folder itself, and what follows a double slash.
  [[nodiscard]] std::vector<Store::Entry> entries() const {
    const std::string prefix = prefix_in(folder_);
    const bool is_escaped = element_text(xml_, "EncodingType") == "url";
    const auto name_of = [&](std::string key) {
      if (is_escaped) {
        std::ranges::replace(key, '+', ' ');
        key = percent_decoded(key);
      }
      if (!key.starts_with(prefix)) malformed("has a key of another folder");
      return key.substr(prefix.size());
    };

    std::vector<Store::Entry> entries;
    for (std::string_view rest = xml_; const auto object = take_element(rest, "Contents");) {
      const auto size = integer_in<std::uint64_t>(element_text(*object, "Size"));
      if (!size) malformed("has an object of no size");
      std::string name = name_of(element_text(*object, "Key"));
      const bool is_folder = name.ends_with('/');
      if (is_folder) name.pop_back();
      const FileStamp stamp = FileStamp::of_object(*size, bare_etag(element_text(*object, "ETag")));
      entries.push_back({std::move(name), is_folder, stamp});
    }
    for (std::string_view rest = xml_; const auto common = take_element(rest, "CommonPrefixes");) {
      std::string name = name_of(element_text(*common, "Prefix"));
      const bool is_folder = name.ends_with('/');
      if (is_folder) name.pop_back();
      entries.push_back({std::move(name), is_folder});
    }
    return entries;
  }

 private:
  [[noreturn]] void malformed(std::string_view fault) const {
    throw DataError(
        fmt::format("{}: cannot list it: the server's reply {}; check that the endpoint is S3's",
                    printable(folder_), fault));
  }

  const std::string& folder_;
  std::string_view xml_;
};

}  // namespace forebay::remote
