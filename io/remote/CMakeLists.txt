# For its headers alone: the library is loaded at first use.
forebay_require_module(libcurl libcurl4-openssl-dev)
target_include_directories(forebay_engine PRIVATE ${libcurl_INCLUDE_DIRS})
target_sources(forebay_engine PRIVATE
  aws_account.cpp
  http_attempt.cpp
  http_client.cpp
  object_source.cpp
  remote_store.cpp
  s3_store.cpp)
