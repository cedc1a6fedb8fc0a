#include "io/remote/s3_store.hpp"

#include <fmt/core.h>

#include <tuple>
#include <utility>

#include "forebay/error.hpp"
#include "io/remote/aws_account.hpp"
#include "io/remote/object_source.hpp"
#include "io/remote/parsing.hpp"

namespace forebay::remote {
namespace {

std::string key_in(const std::string& path) {
  const std::string rest = Url::parse(path).path;
  return rest.empty() ? "" : rest.substr(1);
}

// What the keys in a folder start with.
std::string prefix_in(const std::string& folder) {
  const std::string key = key_in(folder);
  return key.empty() || key.ends_with('/') ? key : key + '/';
}

class S3Dialect final : public Dialect {
 public:
  S3Dialect(AwsAccount account, std::string bucket, Notes& notes)
      : account_(std::move(account)), bucket_(std::move(bucket)), notes_(notes) {}

  [[nodiscard]] std::string url_of(const Get& get) const override {
    return get.query.empty() ? account_.url_of(bucket_, key_in(get.path))
                             : account_.url_of(bucket_, "") + '?' + get.query;
  }

  [[nodiscard]] std::vector<std::string> credentials_for(const std::string& url) const override {
    return account_.sign(url, std::time(nullptr));
  }

  bool adapt_to(const Reply& refusal) override {
    if (element_text(refusal.body, "Code") == "ExpiredToken") {
      // Tools that renew keys write them to the profile.
      account_.keys = AwsAccount::from_environment().keys;
      return true;
    }
    if (refusal.status != 301 && refusal.status != 307 && refusal.status != 400) return false;
    const std::string region =
        refusal.region.empty() ? element_text(refusal.body, "Region") : refusal.region;
    if (!is_region_name(region)) return false;
    if (region != account_.region) {
      notes_.note(fmt::format("s3://{} is in {}, not {}; set AWS_REGION to save a request", bucket_,
                              region, account_.region));
      account_.region = region;
    }
    return true;  // Even if the region is known by now: this request may be older.
  }

  [[nodiscard]] std::string remedy_for(const Reply& refusal) const override {
    const std::string code = element_text(refusal.body, "Code");
    if (code == "NoSuchBucket") return "check the bucket's name and the endpoint";
    if (code == "RequestTimeTooSkewed") return "set this machine's clock";
    if (code == "InvalidObjectState") return "restore the object from its archive";
    if (code == "ExpiredToken") return "renew the keys in " + account_.keys_from;
    if (refusal.status != 401 && refusal.status != 403 && code != "InvalidToken")
      return "check the path, AWS_REGION and AWS_ENDPOINT_URL";
    if (account_.keys.id.empty()) {
      return "the request was anonymous, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
             "AWS_PROFILE (a machine's own role is not looked up)";
    }
    return fmt::format("check the path, the keys in {}, and that they may get and list objects",
                       account_.keys_from);
  }

 private:
  AwsAccount account_;
  std::string bucket_;
  Notes& notes_;
};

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
      const auto size = whole_number(element_text(*object, "Size"));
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

class S3Store final : public Store {
 public:
  explicit S3Store(ObjectServer server) : server_(std::move(server)) {}

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override {
    return find_in_batches(paths, [&](auto batch) { return find_together(batch); });
  }

  [[nodiscard]] std::vector<Entry> list(const std::string& folder) const override {
    std::vector<Entry> entries;
    for (std::string token;;) {
      const Get get = S3Page::request(
          folder, token.empty() ? "" : "&continuation-token=" + percent_encoded(token));
      const Reply reply = server_.client->get_all({get}).front();
      const S3Page page(folder, reply);
      for (Entry& entry : page.entries()) {
        if (!entry.name.empty()) {
          entries.push_back(std::move(entry));
        } else if (entry.is_folder || entry.stamp.size > 0) {
          server_.notes.warn(fmt::format(
              "{}: keys that have two slashes here, or end in one, are left out; rename them",
              printable(folder)));
        }
      }
      if (page.is_last()) break;
      token = page.token_after(token);
    }
    // Some servers give a folder again when a page ends in it.
    const auto identity = [](const Entry& entry) { return std::tie(entry.name, entry.is_folder); };
    std::ranges::sort(entries, {}, identity);
    entries.erase(std::ranges::unique(entries, {}, identity).begin(), entries.end());
    return entries;
  }

  [[nodiscard]] std::unique_ptr<Source> open(
      const std::string& root, std::shared_ptr<const Listing> listing) const override {
    return open_objects(server_, root, std::move(listing));
  }

 private:
  static bool may_be_object(const std::string& path) { return key_in(path) != prefix_in(path); }
  // Without the right to list, a missing key is forbidden rather than not found.
  static bool is_denial(const Reply& reply) { return reply.status == 400 || reply.status == 403; }

  // First as objects, and then the rest as folders.
  [[nodiscard]] std::vector<std::optional<Entry>> find_together(
      std::span<const std::string> paths) const {
    std::vector<Get> gets;
    for (const std::string& path : paths) {
      if (may_be_object(path)) gets.push_back(probe_of(path));
    }
    std::vector<Reply> probes = server_.client->get_all(std::exchange(gets, {}));

    std::vector<std::optional<Entry>> entries(paths.size());
    std::vector<std::pair<std::size_t, Reply>> unsettled;
    auto next_probe = probes.begin();
    for (std::size_t index = 0; index < paths.size(); ++index) {
      Reply probe;
      if (may_be_object(paths[index])) {
        probe = std::move(*next_probe++);
        if (const auto stamp = stamp_in(probe)) {
          entries[index] = {"", false, *stamp};
          if (stamp->size > 0) continue;  // An empty one may only mark a folder.
        } else if (probe.status != 404 && !is_denial(probe)) {
          throw_failure(paths[index], "open it", probe);
        }
      }
      gets.push_back(S3Page::request(paths[index], "&max-keys=1"));
      unsettled.emplace_back(index, std::move(probe));
    }

    const std::vector<Reply> listings = server_.client->get_all(std::move(gets));
    auto listing = listings.begin();
    for (const auto& [index, probe] : unsettled) {
      const std::string& path = paths[index];
      if (is_folder(path, *listing)) {
        entries[index] = {"", true};
      } else if (!entries[index] && !may_be_pattern(path)) {
        if (is_denial(probe)) throw_failure(path, "open it", probe);
        if (is_denial(*listing) && !may_be_object(path)) throw_failure(path, "list it", *listing);
      }
      ++listing;
    }
    return entries;
  }

  static bool is_folder(const std::string& path, const Reply& listing) {
    if (is_denial(listing) || element_text(listing.body, "Code") == "NoSuchKey") return false;
    const S3Page page(path, listing);
    return key_in(path).empty() || !page.is_last() || !page.entries().empty();
  }

  static bool may_be_pattern(const std::string& path) {
    return path.find_first_of("*?[{") != std::string::npos;
  }

  ObjectServer server_;
};

}  // namespace

std::shared_ptr<const Store> open_s3_store(const Url& url, Notes& notes) {
  const std::string name = printable(url.without_secrets());
  if (!url.login.empty()) {
    throw OptionError(fmt::format(
        "{}: keys do not go in the URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", name));
  }
  if (url.host.empty() || percent_encoded(url.host) != url.host) {
    throw OptionError(
        fmt::format("{}: it names no single bucket; write it like s3://bucket/folder", name));
  }
  const AwsAccount account = AwsAccount::from_environment();
  if (account.keys.id.empty())
    notes.note(fmt::format("{} is read anonymously, with no AWS keys", url.origin()));
  auto client = std::make_shared<HttpClient>(
      url.origin(), std::make_unique<S3Dialect>(account, url.host, notes), account.http, notes);
  return std::make_shared<S3Store>(ObjectServer{std::move(client), "S3", account.endpoint, notes});
}

}  // namespace forebay::remote
