# CPack runs this on the installed files before it packs them.
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(docs ${prefix}/share/doc/aliquot)

# The notices of the libraries that are compiled in.
foreach(package libcli11-dev libfmt-dev nlohmann-json3-dev libboost-json1.81-dev libyaml-cpp-dev
                libncurses-dev libgcc-s1)
  if(EXISTS /usr/share/doc/${package}/copyright)
    configure_file(/usr/share/doc/${package}/copyright ${docs}/third-party/${package} COPYONLY)
  endif()
endforeach()

if(CPACK_GENERATOR STREQUAL "DEB")
  file(GLOB pages ${prefix}/share/man/*/*)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
  file(REMOVE ${docs}/LICENSE)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/debian/copyright ${docs}/copyright COPYONLY)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/debian/lintian-overrides
                 ${prefix}/share/lintian/overrides/aliquot COPYONLY)
else()
  # No package manager reads a tarball's needs, so they are written down from the files themselves.
  set(text "Each file needs these shared libraries, and at least the versions in brackets.\n")
  file(GLOB_RECURSE files RELATIVE ${prefix} ${prefix}/bin/* ${prefix}/lib/*)
  foreach(file IN LISTS files)
    execute_process(COMMAND env LC_ALL=C objdump -p ${prefix}/${file} OUTPUT_VARIABLE dump ERROR_QUIET)
    string(REGEX MATCHALL "NEEDED +[^\n]+" libraries "${dump}")
    if(NOT libraries)
      continue()
    endif()
    list(TRANSFORM libraries REPLACE "NEEDED +" "")
    list(JOIN libraries " " libraries)
    string(APPEND text "\n${file}: ${libraries}")
    string(REGEX REPLACE ".*Version References:" "" references "${dump}")
    foreach(family GLIBC GLIBCXX)
      string(REGEX MATCHALL "${family}_[0-9.]+" versions "${references}")
      if(versions)
        list(SORT versions COMPARE NATURAL)
        list(GET versions -1 newest)
        string(APPEND text " [${newest}]")
      endif()
    endforeach()
    string(APPEND text "\n")
  endforeach()
  file(WRITE ${prefix}/REQUIREMENTS "${text}\nbin/aliquot-demo needs bash, sed and awk.\n")
endif()

# Whatever the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
