# The models, which tests/sim also links.
aliquot_component(sim aliquot_core)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(aliquot_sim PRIVATE -mcx16)
endif()

# The libraries are mounted into containers, so they bring their own C++ run time, and ask for no
# more than glibc 2.17. The shims cover the compilers that come with the two releases named here.
add_library(sim_runtime INTERFACE)
if(NOT ALIQUOT_SANITIZE)
  target_link_options(sim_runtime INTERFACE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
endif()
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE glibc)
if(ALIQUOT_SANITIZE)
  target_link_options(sim_runtime INTERFACE LINKER:-z,undefs)
elseif(EXISTS ${sysroot} AND glibc MATCHES "2\\.3[56]")
  target_sources(sim_runtime INTERFACE old_glibc/shims.cc)
  set_source_files_properties(old_glibc/shims.cc PROPERTIES COMPILE_OPTIONS -Wno-missing-declarations)
  target_link_options(sim_runtime INTERFACE ${sysroot_link_options})
  target_link_libraries(sim_runtime INTERFACE -Wl,--no-as-needed pthread)
else()
  message(NOTICE "The simulated driver is built for this machine's glibc and later ones only.")
endif()

# sim_library(FOLDER FILE_NAME NOT_SUPPORTED): the library sim_FOLDER. It exports the names in
# FOLDER/exports.txt and nothing else; one that its sources do not define returns NOT_SUPPORTED.
function(sim_library folder file_name not_supported)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/exports.txt)
  file(STRINGS ${folder}/exports.txt lines REGEX "^[^#]")
  string(REGEX MATCHALL "[^ ;]+" entries "${lines}")
  foreach(entry IN LISTS entries)
    string(REPLACE "@" ";" fields "${entry}@0")
    list(GET fields 0 name)
    list(GET fields 1 since)
    string(APPEND stubs "[[gnu::weak]] unsigned ${name}() { return ${not_supported}; }\n")
    string(APPEND rows "  {\"${name}\", ${since}, ${name}},\n")
    string(APPEND names "  ${name};\n")
  endforeach()
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${folder}_exports)
  configure_file(exports.cc.in ${generated}.cc @ONLY)
  file(CONFIGURE OUTPUT ${generated}.map CONTENT "{\nglobal:\n${names}local: *;\n};\n" @ONLY)

  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(sim_${folder} SHARED ${sources} ${generated}.cc)
  # An entry point whose signature differs from its declaration would otherwise be an overload.
  target_compile_options(sim_${folder} PRIVATE -Wmissing-declarations $<$<CONFIG:Release>:-O1>)
  set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -Wno-missing-declarations)
  target_link_libraries(sim_${folder} PRIVATE aliquot_sim sim_runtime)
  target_link_options(sim_${folder} PRIVATE
    LINKER:-Bsymbolic,--no-undefined,-z,nodelete,--version-script=${generated}.map)
  set_target_properties(sim_${folder} PROPERTIES
    OUTPUT_NAME ${file_name}
    SOVERSION 1
    LINK_DEPENDS ${generated}.map
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/aliquot/sim)
endfunction()

sim_library(cuda cuda 801)
sim_library(nvml nvidia-ml 3)
