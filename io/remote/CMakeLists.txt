target_sources(forebay_engine PRIVATE remote_store.cpp)
