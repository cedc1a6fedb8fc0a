target_sources(forebay_tests PRIVATE
  io/remote/aws_account_test.cpp
  io/remote/s3_store_test.cpp
  io/remote/web_store_test.cpp)
forebay_add_pytest(Hosts.S3 io/remote/test_seaweed.py hosts)
