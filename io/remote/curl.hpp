#pragma once

#include <curl/curl.h>

#include "base/shared_library.hpp"

namespace forebay::remote {

// The functions of libcurl that are used.
class Curl {
  SharedLibrary library_{"libcurl.so.4", "libcurl4"};

 public:
  // Loads and initializes libcurl at the first call. Throws Error.
  static const Curl& get();

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define FOREBAY_CURL(name) decltype(&curl_##name) name = FOREBAY_SYMBOL(library_, curl_##name)
  FOREBAY_CURL(global_init);
  FOREBAY_CURL(easy_init);
  FOREBAY_CURL(easy_setopt);
  FOREBAY_CURL(easy_getinfo);
  FOREBAY_CURL(easy_strerror);
  FOREBAY_CURL(easy_cleanup);
  FOREBAY_CURL(easy_escape);
  FOREBAY_CURL(easy_unescape);
  FOREBAY_CURL(free);
  FOREBAY_CURL(slist_append);
  FOREBAY_CURL(slist_free_all);
  FOREBAY_CURL(multi_init);
  FOREBAY_CURL(multi_setopt);
  FOREBAY_CURL(multi_add_handle);
  FOREBAY_CURL(multi_remove_handle);
  FOREBAY_CURL(multi_perform);
  FOREBAY_CURL(multi_poll);
  FOREBAY_CURL(multi_wakeup);
  FOREBAY_CURL(multi_info_read);
  FOREBAY_CURL(multi_strerror);
  FOREBAY_CURL(multi_cleanup);
#undef FOREBAY_CURL
};

}  // namespace forebay::remote
