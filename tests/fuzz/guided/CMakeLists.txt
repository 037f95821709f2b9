# The fuzzer, as a project of its own for clang. It compiles only the sources that the checks reach.
cmake_minimum_required(VERSION 3.25)
project(fuzzer LANGUAGES CXX)
include(../../../cmake/Settings.cmake)
find_package(OpenSSL REQUIRED)

add_compile_options(-O1 -gline-tables-only -w -D_GLIBCXX_ASSERTIONS -DFMT_HEADER_ONLY
                    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)

add_executable(fuzzer)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_include_directories(fuzzer PRIVATE ${ALIQUOT_ROOT}/tests)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
target_link_libraries(fuzzer PRIVATE plain OpenSSL::Crypto libyaml-cpp.a libboost_json.a
                      libboost_container.a)

# What would take minutes to optimise, for little gain.
add_library(plain OBJECT)
target_include_directories(plain PRIVATE ${ALIQUOT_ROOT}/tests)
target_compile_options(plain PRIVATE -O0)
set_target_properties(fuzzer plain PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# unit(TARGET FOLDER PATTERN...): those sources of the folder, compiled as one.
function(unit target folder)
  list(TRANSFORM ARGN REPLACE ".+" "${ALIQUOT_ROOT}/${folder}/\\0.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  string(MAKE_C_IDENTIFIER ${folder} group)
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

unit(fuzzer src/core *)
unit(fuzzer src/identity broker_protocol host_procfs)
unit(fuzzer src/parking standing)
unit(plain src/placement *)
unit(fuzzer src/tenant *)
unit(plain src/agent store/claim store/files store/record settings/files)
unit(plain src/cli error quantities control/holdings plan/manifests plan/planner
     plan/slips plan/source)
unit(plain src/kube *)
unit(plain src/scheduler protocol core/judgement core/views)
unit(plain src/scheduler/admission claim decision guard options other_vendors patch review sense
     subject)
unit(plain src/vendors *)
unit(plain tests/fuzz check *_parsers guided/main)
