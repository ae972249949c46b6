# What the wheel holds beside the Python sources. pyproject.toml installs this component alone.
set_target_properties(ckplan_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS ckplan_cli ckplan ${gpu_modules}
  RUNTIME DESTINATION ckplan/bin COMPONENT python
  LIBRARY DESTINATION ckplan/lib COMPONENT python NAMELINK_SKIP)
