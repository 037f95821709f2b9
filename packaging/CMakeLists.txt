# What is installed, and the packages. The programs find the libraries in ../lib, so that folder's
# name is fixed. The component `runtime` is all that the image holds.
set(programs aliquot kubectl-aliquot aliquot-agent aliquot-scheduler)
set(sections 1 1 8 8)
set(docs share/doc/aliquot)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME extras)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS ${programs} RUNTIME DESTINATION bin COMPONENT runtime)
install(TARGETS preload LIBRARY DESTINATION lib COMPONENT runtime)
install(TARGETS sim_cuda sim_nvml LIBRARY DESTINATION lib/aliquot/sim COMPONENT runtime NAMELINK_SKIP)
install(FILES ../LICENSE DESTINATION ${docs} COMPONENT runtime)

configure_file(../scripts/demo.sh ${CMAKE_BINARY_DIR}/bin/aliquot-demo COPYONLY)
install(PROGRAMS ${CMAKE_BINARY_DIR}/bin/aliquot-demo completion/kubectl_complete-aliquot
        DESTINATION bin)
install(FILES ../README.md ../CONTRIBUTING.md DESTINATION ${docs})
install(DIRECTORY ../docs DESTINATION ${docs})
install(DIRECTORY ../deploy DESTINATION share/aliquot)

foreach(program section IN ZIP_LISTS programs sections)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/${program}.${section})
  # The agent's default would otherwise come from the builder's environment.
  add_custom_command(OUTPUT ${page} DEPENDS ${program} VERBATIM
    COMMAND env -u ALIQUOT_RUNTIME_DIR $<TARGET_FILE:${program}> __manual > ${page}
    COMMENT "Writing ${program}.${section}")
  list(APPEND pages ${page})
  install(FILES ${page} DESTINATION share/man/man${section})
  install(FILES completion/aliquot.bash DESTINATION share/bash-completion/completions
          RENAME ${program})
  install(FILES completion/aliquot.fish DESTINATION share/fish/vendor_completions.d
          RENAME ${program}.fish)
endforeach()
add_custom_target(manuals ALL DEPENDS ${pages})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/aliquot.1 DESTINATION share/man/man1
        RENAME aliquot-demo.1)
install(FILES completion/aliquot.zsh DESTINATION share/zsh/site-functions RENAME _aliquot)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${CMAKE_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME aliquot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "exact slices of an NVIDIA GPU for unmodified programs")
set(CPACK_PACKAGE_DESCRIPTION [[
Aliquot holds CUDA programs to a slice of a card's memory and time, on one
machine and on Kubernetes. Only the programs that it starts are limited.

It comes with a simulated driver, so that it can be tried without a GPU.]])
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/Maintainer.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/Finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
