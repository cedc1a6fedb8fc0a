find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h)
forebay_require(FAST_FLOAT_INCLUDE libfast-float-dev)

target_include_directories(forebay_engine PRIVATE ${FAST_FLOAT_INCLUDE})
target_sources(forebay_engine PRIVATE
  columns.cpp csv.cpp dialect.cpp encoding.cpp row_decoder.cpp table_scan.cpp values.cpp)
