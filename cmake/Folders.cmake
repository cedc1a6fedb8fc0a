# Makes each source folder a target, and lets the compiler enforce the direction of includes.

# Compiles a target's sources as one unit for each folder, if FOREBAY_UNITY is on. Most of a file's
# time in the compiler, and in clang-tidy, goes to headers that its neighbours share.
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

# The headers that most units include, and that are worth precompiling.
set(forebay_common_headers <fmt/core.h> <algorithm> <atomic> <chrono> <condition_variable> <deque>
  <filesystem> <functional> <future> <list> <map> <memory> <mutex> <optional> <random> <set> <span>
  <string> <thread> <unordered_map> <vector>)

# forebay_folder(io/local USES io LINKS some::library [ALSO subfolder...] [EXCEPT file...])
#
# Builds the folder's own sources as the library forebay_io_local. The source tree is not on the
# include path. Each folder gets a directory of one-line headers that forward to its own, and sees
# only the directories of the folders that it USES, directly or through them.
function(forebay_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS;ALSO;EXCEPT")
  string(MAKE_C_IDENTIFIER forebay_${folder} target)
  set(patterns ${folder} ${arg_ALSO})
  list(TRANSFORM patterns REPLACE .+ ${PROJECT_SOURCE_DIR}/\\0/*.?pp)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
  list(REMOVE_ITEM files "" ${arg_EXCEPT})

  set(view ${PROJECT_BINARY_DIR}/headers/${target})
  file(GLOB_RECURSE stale ${view}/*)
  foreach(file IN LISTS files)
    if(file MATCHES "hpp$")
      file(CONFIGURE OUTPUT ${view}/${file} CONTENT "#include \"@PROJECT_SOURCE_DIR@/@file@\"" @ONLY)
      list(REMOVE_ITEM stale ${view}/${file})
    else()
      file(RELATIVE_PATH source ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${file})
      list(APPEND sources ${source})
    endif()
  endforeach()
  file(REMOVE ${stale} ${view}/none)

  if(sources)
    add_library(${target} STATIC ${sources})
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
    forebay_unify(${target})
    # Release builds do without: ccache shares their objects with the wheels, but not under a
    # precompiled header.
    if(FOREBAY_SANITIZE AND folder STREQUAL base)
      target_precompile_headers(${target} PRIVATE ${forebay_common_headers})
    elseif(FOREBAY_SANITIZE)
      target_precompile_headers(${target} REUSE_FROM forebay_base)
    endif()
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  list(TRANSFORM arg_USES REPLACE / _)
  list(TRANSFORM arg_USES PREPEND forebay_)
  target_include_directories(${target} ${scope} ${view})
  target_link_libraries(${target} ${scope} ${arg_USES} ${arg_LINKS})
endfunction()
