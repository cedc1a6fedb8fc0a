#pragma once

#include "base/notes.hpp"
#include "io/remote/aws_account.hpp"

namespace forebay::remote {

// An account whose keys are kept valid for as long as it is used. For one thread at a time. Any
// call may fetch keys, and so block.
class AwsSession {
 public:
  // Throws Error if its source gives no keys. `notes` must outlive it.
  AwsSession(AwsAccount stated, Notes& notes);

  // As AwsAccount::sign(). Keys that expire soon are renewed first; a failure of that is a warning.
  [[nodiscard]] std::vector<std::string> sign(const std::string& url);

  // Whether a refused request may pass with the keys that it has now. Throws Error if they have
  // expired, and cannot be renewed just now.
  bool recover_from(const Get& get, const Reply& reply);

  AwsAccount account;

 private:
  void renew();
  bool take_instance_role();

  Notes& notes_;
  Clock::time_point tried_at_;  // When the last renewal ended.
  std::string failure_;         // Of that renewal.
  std::optional<std::time_t> renewal_time_;
};

}  // namespace forebay::remote
