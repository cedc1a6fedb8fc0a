#include "io/remote/remote_store.hpp"

#include <fmt/core.h>

#include <array>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "forebay/error.hpp"
#include "io/remote/encoding.hpp"
#include "io/remote/object_source.hpp"

namespace forebay {
namespace remote {
namespace {

// Hashes a query without its signature parameters, so that a renewed URL finds its cache.
std::string digest_of_query(std::string_view query) {
  constexpr auto kSigning =
      std::to_array<std::string_view>({"awsaccesskeyid", "expires", "googleaccessid", "key-pair-id",
                                       "policy", "signature", "se", "sig", "ske", "skt", "st"});
  std::uint64_t digest = 0;
  while (!query.empty()) {
    const std::string_view parameter = take_until(query, '&');
    const std::string name = lower_case(parameter.substr(0, parameter.find('=')));
    if (!name.starts_with("x-amz-") && !name.starts_with("x-goog-") &&
        std::ranges::count(kSigning, name) == 0) {
      digest = checksum(parameter, digest);
    }
  }
  return std::to_string(digest);
}

class WebService final : public Service {
 public:
  explicit WebService(Url url) : url_(std::move(url)) {}

  [[nodiscard]] std::string url_of(const Get& get) const override {
    // What the user has escaped stays as it is, since a signature may cover it.
    constexpr std::string_view kLegal = "%/?:@!$&'()*+,;=[]";
    return url_.origin() + percent_encoded(Url::parse(get.path).path, kLegal) +
           (url_.query.empty() ? "" : '?' + percent_encoded(url_.query, kLegal));
  }

  [[nodiscard]] std::vector<std::string> credentials_for(const std::string& /*url*/) override {
    if (url_.login.empty()) return {};
    const char* const no_password = url_.login.find(':') == std::string::npos ? ":" : "";
    return {"Authorization: Basic " + base64_encoded(percent_decoded(url_.login) + no_password)};
  }

  [[nodiscard]] std::string remedy_for(const Reply& reply) const override {
    if (reply.status == 401) return "give a valid login, as in https://user:password@host/path";
    return url_.query.empty() ? "check the URL, and your right to it"
                              : "check the URL, and if it is presigned, that it has not expired";
  }

 private:
  Url url_;
};

class WebStore final : public Store {
 public:
  WebStore(ObjectServer server, const Url& url)
      : server_(std::move(server)), has_query_(!url.query.empty()) {}

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override {
    return find_in_batches(paths, [&](auto batch) { return find_together(batch); });
  }

  [[nodiscard]] std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const override {
    cannot_list(folders.front());
  }

  [[nodiscard]] std::string canonical(const std::string& path) const override {
    return server_.identity + '\0' + without_secrets(path);
  }

  [[nodiscard]] std::unique_ptr<Source> open(
      const std::string& root, std::shared_ptr<const Listing> listing) const override {
    return open_objects(server_, without_secrets(root), std::move(listing));
  }

 private:
  [[noreturn]] static void cannot_list(const std::string& path) {
    throw DataError(
        fmt::format("{}: HTTP cannot list a folder; name one file, or many with braces, as in "
                    "shard-{{000..127}}.tar",
                    printable(without_secrets(path))));
  }

  // In a URL, a file's own braces are escaped. And some servers have a page for any name.
  static bool has_braces(const Url& url) { return url.path.find('{') != std::string::npos; }
  [[nodiscard]] bool is_folder(const Url& url) const {
    return !has_query_ && (url.path.empty() || url.path.ends_with('/'));
  }

  [[nodiscard]] std::vector<std::optional<Entry>> find_together(
      std::span<const std::string> paths) const {
    const auto must_ask = [&](const Url& url) { return !has_braces(url) && !is_folder(url); };
    std::vector<Get> gets;
    for (const std::string& path : paths) {
      const Url url = Url::parse(path);
      if (url.path.find('*') != std::string::npos) cannot_list(path);
      if (must_ask(url)) gets.push_back(probe_request(url.without_secrets()));
    }
    const std::vector<Reply> probes = server_.client->get_all(std::move(gets));

    std::vector<std::optional<Entry>> entries;
    auto probe = probes.begin();
    for (const std::string& path : paths) {
      const Url url = Url::parse(path);
      if (must_ask(url)) {
        entries.push_back(entry_of(url, *probe++));
      } else {
        entries.push_back(has_braces(url) ? std::nullopt : std::optional(Entry{"", true}));
      }
    }
    return entries;
  }

  [[nodiscard]] std::optional<Entry> entry_of(const Url& url, const Reply& probe) const {
    const std::string path = url.without_secrets();
    if (probe.is_folder) return Entry{"", true};
    if (const auto stamp = stamp_from_probe(probe)) {
      if (!probe.encoding.empty() && probe.encoding != "identity") {
        server_.notes.warn(fmt::format(
            "{} sends files with a Content-Encoding, and they are read as sent, not decoded; "
            "serve them without one",
            url.origin()));
      }
      return Entry{"", false, *stamp};
    }
    if (probe.status / 100 == 4 && url.path.find('[') != std::string::npos) cannot_list(path);
    if (probe.status != 404 && probe.status != 410) throw_failure(path, "open it", probe);
    return std::nullopt;
  }

  ObjectServer server_;
  bool has_query_;
};

std::shared_ptr<const Store> open_web_store(const Url& url, Notes& notes) {
  if (url.host.empty() || url.host.find_first_of("{* ") != std::string::npos) {
    throw OptionError(fmt::format("{}: it names no single host; write it like https://host/file",
                                  printable(url.without_secrets())));
  }
  if (url.query.find('{') != std::string::npos) {
    throw OptionError(fmt::format("{}: braces in a query are not expanded; put them in the path",
                                  printable(url.without_secrets())));
  }
  auto client = std::make_shared<HttpClient>(url.origin(), std::make_unique<WebService>(url),
                                             HttpSettings::from_environment(), notes);
  return std::make_shared<WebStore>(
      ObjectServer{std::move(client), url.scheme == "https" ? "HTTPS" : "HTTP",
                   digest_of_query(url.query), notes},
      url);
}

}  // namespace
}  // namespace remote

std::shared_ptr<const Store> open_remote_store(const std::string& url, Notes& notes) {
  const Url parts = Url::parse(url);
  if (parts.scheme == "s3") return remote::open_s3_store(parts, notes);
  if (parts.scheme == "hf") return remote::open_hub_store(url, notes);
  if (parts.scheme == "http" || parts.scheme == "https")
    return remote::open_web_store(parts, notes);
  throw OptionError(
      fmt::format("{}: {} is no kind of URL that Forebay reads; start it with s3://, hf://, "
                  "http:// or https://",
                  printable(parts.without_secrets()), quote(parts.scheme)));
}

}  // namespace forebay
