# The installed tree can be moved: the command finds the library, and the library its modules, by relative paths.
file(RELATIVE_PATH from_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ckplan_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${from_bin_to_lib}")

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ckplan TYPE INCLUDE)
install(TARGETS ckplan ckplan_cli ${gpu_modules} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
