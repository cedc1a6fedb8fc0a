#include <fmt/core.h>

#include <map>
#include <tuple>
#include <utility>

#include "forebay/error.hpp"
#include "io/remote/aws_session.hpp"
#include "io/remote/object_source.hpp"
#include "io/remote/s3_page.hpp"

namespace forebay::remote {
namespace {

class S3Service final : public Service {
 public:
  S3Service(AwsAccount account, std::string bucket, Notes& notes)
      : session_(std::move(account), notes), bucket_(std::move(bucket)), notes_(notes) {}

  [[nodiscard]] std::string url_of(const Get& get) const override {
    return get.query.empty() ? account_.url_of(bucket_, object_key(get.path))
                             : account_.url_of(bucket_, "") + '?' + get.query;
  }

  [[nodiscard]] std::vector<std::string> credentials_for(const std::string& url) override {
    return session_.sign(url);
  }

  bool recover_from(const Get& get, const Reply& reply) override {
    if (session_.recover_from(get, reply)) return true;
    if (reply.status != 301 && reply.status != 307 && reply.status != 400) return false;
    const std::string& region = reply.region;
    if (!is_region_name(region)) return false;
    if (region != account_.region) {
      notes_.note(fmt::format("s3://{} is in {}, not {}; set AWS_REGION to save a request", bucket_,
                              region, account_.region));
      account_.region = region;
    }
    return true;  // Even if the region is known by now: this request may be older.
  }

  [[nodiscard]] std::string remedy_for(const Reply& reply) const override {
    const std::string& code = reply.error_code;
    if (code == "NoSuchBucket") return "check the bucket's name and the endpoint";
    if (code == "RequestTimeTooSkewed") return "set this machine's clock";
    if (code == "InvalidObjectState") return "restore the object from its archive";
    if (code == "ExpiredToken") return "renew the keys in " + account_.keys_from;
    if (reply.status != 401 && reply.status != 403 && code != "InvalidToken")
      return "check the path, AWS_REGION and AWS_ENDPOINT_URL";
    if (account_.keys.id.empty()) {
      return "the request was anonymous, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
             "AWS_PROFILE; a machine's own role needs the AWS CLI 2.9 or later";
    }
    return fmt::format("check the path, the keys in {}, and that they may get and list objects{}",
                       account_.keys_from,
                       account_.pays_for_requests
                           ? ""
                           : "; if the bucket's readers pay, set AWS_REQUEST_PAYER=requester");
  }

 private:
  AwsSession session_;
  AwsAccount& account_ = session_.account;
  std::string bucket_;
  Notes& notes_;
};

// Lists the folders page by page, and all side by side.
std::vector<std::vector<Store::Entry>> list_pages(HttpClient& client,
                                                  std::span<const std::string> folders) {
  std::vector<std::vector<Store::Entry>> lists(folders.size());
  std::map<std::size_t, std::string> tokens;  // Of the folders that have more pages.
  for (std::size_t folder = 0; folder < folders.size(); ++folder) tokens[folder];
  while (!tokens.empty()) {
    std::vector<Get> gets;
    gets.reserve(tokens.size());
    for (const auto& [folder, token] : tokens) {
      gets.push_back(S3Page::request(
          folders[folder], token.empty() ? "" : "&continuation-token=" + percent_encoded(token)));
    }
    const std::vector<Reply> replies = client.get_all(std::move(gets));
    auto reply = replies.begin();
    for (const auto& [folder, token] : std::exchange(tokens, {})) {
      const S3Page page(folders[folder], *reply++);
      std::ranges::move(page.entries(), std::back_inserter(lists[folder]));
      if (!page.is_last()) tokens[folder] = page.token_after(token);
    }
  }
  return lists;
}

class S3Store final : public Store {
 public:
  S3Store(ObjectServer server, bool may_find_keys)
      : server_(std::move(server)), may_find_keys_(may_find_keys) {}

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override {
    return find_in_batches(paths, [&](auto batch) {
      // A public bucket refuses some look-ups too, so keys are sought only if the search fails.
      try {
        return find_together(batch, /*may_be_refused=*/may_find_keys_);
      } catch (const AccessError&) {
        if (!may_find_keys_) throw;
      }
      return find_together(batch, /*may_be_refused=*/false);
    });
  }

  [[nodiscard]] std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const override {
    std::vector<std::vector<Entry>> lists = list_pages(*server_.client, folders);
    for (std::size_t folder = 0; folder < folders.size(); ++folder)
      tidy(folders[folder], lists[folder]);
    return lists;
  }

  [[nodiscard]] std::string canonical(const std::string& path) const override {
    return server_.identity + '\0' + path;
  }

  [[nodiscard]] std::unique_ptr<Source> open(
      const std::string& root, std::shared_ptr<const Listing> listing) const override {
    return open_objects(server_, root, std::move(listing));
  }

 private:
  void tidy(const std::string& folder, std::vector<Entry>& entries) const {
    // Some servers give a folder again when a page ends in it.
    const auto identity = [](const Entry& entry) { return std::tie(entry.name, entry.is_folder); };
    const auto are_same = [&](const auto& a, const auto& b) { return identity(a) == identity(b); };
    std::ranges::sort(entries, {}, identity);
    entries.erase(std::unique(entries.begin(), entries.end(), are_same), entries.end());

    const auto is_nameless = [](const Entry& entry) { return entry.name.empty(); };
    const auto is_lost = [&](const Entry& entry) {
      return is_nameless(entry) && (entry.is_folder || entry.stamp.size > 0);
    };
    if (std::ranges::any_of(entries, is_lost)) {
      server_.notes.warn(fmt::format(
          "{}: keys that have two slashes here, or end in one, are left out; rename them",
          printable(folder)));
    }
    std::erase_if(entries, is_nameless);
  }

  static bool may_be_object(const std::string& path) {
    return object_key(path) != key_prefix(path);
  }
  // Without the right to list, a missing key is forbidden rather than not found.
  static bool is_denial(const Reply& reply) { return reply.status == 400 || reply.status == 403; }

  // Looks the paths up as objects, then the remaining paths as folders.
  [[nodiscard]] std::vector<std::optional<Entry>> find_together(std::span<const std::string> paths,
                                                                bool may_be_refused) const {
    std::vector<Get> gets;
    const auto ask = [&] {
      for (Get& get : gets) get.may_be_refused = may_be_refused;
      return server_.client->get_all(std::exchange(gets, {}));
    };
    for (const std::string& path : paths) {
      if (may_be_object(path)) gets.push_back(probe_request(path));
    }
    std::vector<Reply> probes = ask();

    std::vector<std::optional<Entry>> entries(paths.size());
    std::vector<std::pair<std::size_t, Reply>> unsettled;
    auto next_probe = probes.begin();
    for (std::size_t index = 0; index < paths.size(); ++index) {
      Reply probe;
      if (may_be_object(paths[index])) {
        probe = std::move(*next_probe++);
        entries[index] = object_of(paths[index], probe);
      }
      // An empty object may only mark a folder.
      if (entries[index].value_or(Entry{}).stamp.size > 0) continue;
      gets.push_back(S3Page::request(paths[index], "&max-keys=1"));
      unsettled.emplace_back(index, std::move(probe));
    }

    const std::vector<Reply> listings = ask();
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

  static std::optional<Entry> object_of(const std::string& path, const Reply& probe) {
    if (const auto stamp = stamp_from_probe(probe)) return Entry{"", false, *stamp};
    if (probe.status != 404 && !is_denial(probe)) throw_failure(path, "open it", probe);
    return std::nullopt;
  }

  static bool is_folder(const std::string& path, const Reply& listing) {
    if (is_denial(listing) || listing.error_code == "NoSuchKey") return false;
    const S3Page page(path, listing);
    return object_key(path).empty() || !page.is_last() || !page.entries().empty();
  }

  static bool may_be_pattern(const std::string& path) {
    return path.find_first_of("*?[{") != std::string::npos;
  }

  ObjectServer server_;
  bool may_find_keys_;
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
  if (url.host.ends_with("--x-s3")) {
    throw OptionError(
        fmt::format("{}: S3 Express directory buckets are not supported; copy the data to an "
                    "ordinary bucket, or read it through a mount",
                    name));
  }
  const AwsAccount account = AwsAccount::from_environment();
  if (account.keys.id.empty() && !account.fetch_keys)
    notes.note(fmt::format("{} is asked anonymously, as no AWS keys are set", url.origin()));
  auto client = std::make_shared<HttpClient>(
      url.origin(), std::make_unique<S3Service>(account, url.host, notes), account.http, notes);
  return std::make_shared<S3Store>(ObjectServer{std::move(client), "S3", account.endpoint, notes},
                                   account.fetch_instance_keys != nullptr);
}

}  // namespace forebay::remote
