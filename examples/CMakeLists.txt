add_executable(count_labels count_labels.cpp)
target_link_libraries(count_labels PRIVATE forebay)
