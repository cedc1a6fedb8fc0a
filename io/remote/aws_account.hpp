#pragma once

#include "io/remote/aws_keys.hpp"
#include "io/remote/http.hpp"

namespace forebay::remote {

// The credentials, region and endpoint for S3.
struct AwsAccount {
  // From the AWS_* variables and the profile files; it asks no server, and runs no command. Throws
  // OptionError.
  static AwsAccount from_environment();

  // The URL of an object, or of the bucket if `key` is empty.
  [[nodiscard]] std::string url_of(std::string_view bucket, std::string_view key) const;

  // The headers that sign a GET of `url` with Signature Version 4; none without keys. The URL must
  // be escaped as percent_encoded() does it.
  [[nodiscard]] std::vector<std::string> sign(const std::string& url, std::time_t now) const;

  AwsKeys keys{};
  KeyFetcher fetch_keys{};           // Null if the keys cannot be renewed.
  KeyFetcher fetch_instance_keys{};  // Set if it has no other source, and may ask the machine.
  std::string keys_from{};           // For messages.
  bool pays_for_requests = false;
  std::string region = "us-east-1";
  std::string endpoint{};  // With no final slash; empty for Amazon's.
  std::string addressing_style{};
  HttpSettings http{};
};

// Whether `text` is safe as a region in a host's name and in a header.
bool is_region_name(std::string_view text);

}  // namespace forebay::remote
