# Builds the sources into ferrule-NAME.so, as the target ferrule_NAME. The plug-in takes the little that it needs of the
# static library and keeps that to itself, so it serves any program, however that one links ferrule.
function(ferrule_add_plugin name)
  add_library(ferrule_${name} MODULE ${ARGN})
  set_target_properties(ferrule_${name} PROPERTIES PREFIX "" OUTPUT_NAME ferrule-${name} CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(ferrule_${name} PRIVATE ferrule::static)
  target_link_options(ferrule_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
endfunction()
