# libaliquot.so. It compiles the components that it shares with the programs again, against
# glibc 2.17's headers, and links nothing but glibc.
#
# This folder is also a project of its own, which is how tests/loader cross-compiles it.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(libaliquot LANGUAGES C CXX ASM)
  include(../../cmake/Settings.cmake)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc *.S
     ../core/*.cc ../driver/*.cc ../tenant/*.cc ../pacing/*.cc ../identity/*.cc
     ../parking/*.cc)
add_library(preload SHARED ${sources})
set_target_properties(preload PROPERTIES
  OUTPUT_NAME aliquot
  UNITY_BUILD OFF
  LINKER_LANGUAGE C
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

target_compile_options(preload PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-plt -ffunction-sections -fdata-sections>
  -U_FORTIFY_SOURCE)
# These run before other preloads are ready, so no loop may be turned into a call to libc.
set_source_files_properties(real_dlsym.cc routes.cc PROPERTIES COMPILE_OPTIONS -fno-builtin)

# -z nodelete: the sampler thread and the exit handlers outlive any dlclose.
# Not -Bsymbolic: our searches with RTLD_DEFAULT would then start here, and miss earlier preloads.
target_link_options(preload PRIVATE
  -static-libgcc
  LINKER:--no-undefined,--gc-sections,-Bsymbolic-functions
  LINKER:-z,now,-z,relro,-z,nodelete,-z,noexecstack
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(preload PRIVATE -Wl,--no-as-needed dl pthread)

if(ALIQUOT_SANITIZE)
  aliquot_borrow_sanitizer(preload)
  # The sanitizer's own start-up calls dlsym.
  set_property(SOURCE real_dlsym.cc routes.cc APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all)
elseif(EXISTS ${sysroot})
  target_compile_options(preload PRIVATE --sysroot=${sysroot}
    $<$<COMPILE_LANGUAGE:CXX>:-include${CMAKE_CURRENT_SOURCE_DIR}/old_glibc.h>)
  if(CMAKE_CROSSCOMPILING)
    # Debian's cross-compiler would look in its own glibc's headers before the sysroot's.
    set(headers ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    list(FILTER headers INCLUDE REGEX "/c\\+\\+/|/lib/gcc")
    list(APPEND headers ${sysroot}/usr/include)
    list(TRANSFORM headers PREPEND -isystem)
    target_compile_options(preload PRIVATE -nostdinc ${headers})
  endif()
  target_link_options(preload PRIVATE ${sysroot_link_options})
else()
  message(NOTICE "No glibc 2.17 sysroot: libaliquot.so is built for this machine's glibc only.")
endif()
