# Compiles a target's sources a folder at a time, if FOREBAY_UNITY is on. Most of a file's time in
# the compiler, and in clang-tidy, goes to headers that its neighbours share.
function(forebay_unify target)
  if(NOT FOREBAY_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    # Clang's analyser follows paths in included sources only under this name.
    string(MAKE_C_IDENTIFIER "UnifiedSource_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
