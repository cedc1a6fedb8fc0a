target_sources(forebay_engine PRIVATE csv.cpp)
