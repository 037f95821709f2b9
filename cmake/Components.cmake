# Adds every folder of PARENT that has a CMakeLists.txt.
function(aliquot_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# aliquot_component(NAME [DEPENDENCY...]): the static library aliquot_NAME, from this folder's
# sources other than main.cc.
function(aliquot_component name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(aliquot_${name} STATIC ${sources})
  target_link_libraries(aliquot_${name} PUBLIC ${ARGN})
endfunction()

# Makes TARGET part of `make test` rather than of `make build`, and leaves it in build/tests/bin.
function(aliquot_test_program target)
  set_target_properties(${target} PROPERTIES
    EXCLUDE_FROM_ALL ON
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  add_dependencies(tests ${target})
endfunction()

# aliquot_unit_test(NAME [DEPENDENCY...]): the GoogleTest program NAME_test, from this folder's
# *_test.cc. `make build` works without GoogleTest; `make test` installs it.
function(aliquot_unit_test name)
  find_package(GTest QUIET)
  if(NOT GTest_FOUND)
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  aliquot_test_program(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# aliquot_grpc_library(TARGET FILE.proto...): a static library of the messages and services in this
# folder's files, included as "generated/FILE.grpc.pb.h". The code is generated while configuring,
# so that the linter finds it without a build.
function(aliquot_grpc_library target)
  # Not by pkg-config, which takes a minute to walk Abseil's dependencies.
  find_package(Protobuf REQUIRED QUIET)
  set(c-ares_FIND_QUIETLY TRUE)  # Or gRPC reports the first of its two ways to find it as a failure.
  find_package(gRPC CONFIG REQUIRED QUIET)
  find_program(PROTOC protoc REQUIRED)
  find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
  set(draft ${CMAKE_CURRENT_BINARY_DIR}/${target}.draft)
  set(folder ${CMAKE_BINARY_DIR}/protocols/generated)
  file(MAKE_DIRECTORY ${draft} ${folder})
  execute_process(
    COMMAND ${PROTOC} --cpp_out=${draft} --grpc_out=${draft}
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})

  # One translation unit, since reading gRPC's headers takes most of the time.
  set(includes "")
  foreach(proto IN LISTS ARGN)
    get_filename_component(name ${proto} NAME_WE)
    foreach(ending pb.h pb.cc grpc.pb.h grpc.pb.cc)
      file(COPY_FILE ${draft}/${name}.${ending} ${folder}/${name}.${ending} ONLY_IF_DIFFERENT)
    endforeach()
    string(APPEND includes "#include \"${name}.grpc.pb.cc\"\n")
    list(APPEND sources ${folder}/${name}.pb.cc)
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/${target}.cc CONTENT "${includes}")
  add_library(${target} STATIC ${sources} ${folder}/${target}.cc)
  target_compile_options(${target} PRIVATE -O0 -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_BINARY_DIR}/protocols)
  target_link_libraries(${target} PUBLIC gRPC::grpc++)
endfunction()
