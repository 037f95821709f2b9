# The builds of `make test-asan` and `make test-tsan`. Each program has the sanitizer's run time
# linked in, and lends it to the libraries that it loads. A shared one would have to come before
# libaliquot.so in LD_PRELOAD, and GCC's shared UBSan ignores log_path beside ASan.
set(ALIQUOT_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined or thread")
if(NOT ALIQUOT_SANITIZE)
  return()
endif()

# Instrumented code makes GCC warn about much that the ordinary build shows to be sound.
add_compile_options(-fsanitize=${ALIQUOT_SANITIZE} -g1 -fno-omit-frame-pointer -w)
if(ALIQUOT_SANITIZE MATCHES address)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
string(APPEND CMAKE_EXE_LINKER_FLAGS " -fsanitize=${ALIQUOT_SANITIZE}"
       " -static-libasan -static-libubsan -static-libtsan -Wl,--export-dynamic-symbol=__*san*")
add_library(sanitizer_defaults INTERFACE)
set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
target_sources(sanitizer_defaults INTERFACE
               $<${is_program}:${ALIQUOT_ROOT}/tests/sanitizers/defaults.c>)
link_libraries(sanitizer_defaults)

# Lets the library TARGET be loaded by programs without the run time too, such as a tenant's shell,
# as long as they call none of its instrumented code.
function(aliquot_borrow_sanitizer target)
  set(shims ${ALIQUOT_ROOT}/tests/sanitizers/shims.c)
  target_sources(${target} PRIVATE ${shims})
  set_source_files_properties(${shims} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  target_compile_options(${target} PRIVATE -O1 -fplt --param=asan-use-after-return=0)
  target_link_options(${target} PRIVATE LINKER:-z,undefs,-z,lazy)
  foreach(name asan_init asan_version_mismatch_check_v8 asan_register_globals
          asan_unregister_globals tsan_init)
    target_link_options(${target} PRIVATE LINKER:--wrap=__${name})
  endforeach()
endfunction()
