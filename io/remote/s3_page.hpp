#pragma once

#include <fmt/core.h>

#include <pugixml.hpp>

#include "base/url.hpp"
#include "forebay/error.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/object_source.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {

// The object key in an s3:// path.
inline std::string object_key(const std::string& path) {
  const std::string rest = Url::parse(path).path;
  return rest.empty() ? "" : rest.substr(1);
}

// What the keys in a folder start with.
inline std::string key_prefix(const std::string& folder) {
  const std::string key = object_key(folder);
  return key.empty() || key.ends_with('/') ? key : key + '/';
}

// One reply to ListObjectsV2.
class S3Page {
 public:
  // `more` has further parameters.
  static Get request(const std::string& folder, const std::string& more) {
    // XML cannot hold every key, so they are asked for escaped.
    return {folder, fmt::format("list-type=2&delimiter=%2F&encoding-type=url&prefix={}{}",
                                percent_encoded(key_prefix(folder)), more)};
  }

  // `folder` must outlive the page. Throws DataError unless the reply is a listing.
  S3Page(const std::string& folder, const Reply& reply) : folder_(folder) {
    if (!reply.is_success()) throw_failure(folder, "list it", reply);
    // A key may be all blanks, or hold a carriage return.
    constexpr unsigned kVerbatim =
        pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single;
    const bool is_xml = document_.load_string(reply.body.c_str(), kVerbatim);
    root_ = document_.child("ListBucketResult");
    if (!is_xml || root_.empty()) malformed("is not a listing");
  }

  [[nodiscard]] bool is_last() const { return text_of(root_, "IsTruncated") != "true"; }

  // The next continuation token. `token` is the one that fetched this page.
  [[nodiscard]] std::string token_after(const std::string& token) const {
    std::string next(text_of(root_, "NextContinuationToken"));
    if (next.empty() || next == token) malformed("does not lead to the next page");
    return next;
  }

  // The name is empty for the folder's own marker object, and for keys after a double slash.
  [[nodiscard]] std::vector<Store::Entry> entries() const {
    const std::string prefix = key_prefix(folder_);
    const bool is_escaped = text_of(root_, "EncodingType") == "url";
    const auto entry_of = [&](std::string key, const FileStamp& stamp) {
      if (is_escaped) {
        std::ranges::replace(key, '+', ' ');
        key = percent_decoded(key);
      }
      if (!key.starts_with(prefix)) malformed("has a key of another folder");
      key.erase(0, prefix.size());
      const bool is_folder = key.ends_with('/');
      if (is_folder) key.pop_back();
      return Store::Entry{std::move(key), is_folder, stamp};
    };

    std::vector<Store::Entry> entries;
    for (const pugi::xml_node object : root_.children("Contents")) {
      const auto size = integer_in<std::uint64_t>(text_of(object, "Size"));
      if (!size) malformed("has an object of no size");
      entries.push_back(entry_of(object.child_value("Key"),
                                 FileStamp::of_object(*size, bare_etag(text_of(object, "ETag")))));
    }
    for (const pugi::xml_node common : root_.children("CommonPrefixes"))
      entries.push_back(entry_of(common.child_value("Prefix"), {}));
    return entries;
  }

 private:
  static std::string_view text_of(pugi::xml_node parent, const char* child) {
    return parent.child_value(child);
  }

  [[noreturn]] void malformed(std::string_view fault) const {
    throw DataError(
        fmt::format("{}: cannot list it: the server's reply {}; check that the endpoint is S3's",
                    printable(folder_), fault));
  }

  const std::string& folder_;
  pugi::xml_document document_;
  pugi::xml_node root_;
};

}  // namespace forebay::remote
