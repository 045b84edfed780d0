# find_package(halo) gives the target halo::halo, for C, C++, CUDA and Fortran. It brings MPI along.
# Enable Fortran before the call, and set MPI_HOME if CMake finds another MPI than the library's.
include(CMakeFindDependencyMacro)
get_filename_component(_halo_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
get_property(_halo_enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
set(_halo_languages "")
foreach(_halo_language C CXX Fortran)
  if(_halo_language IN_LIST _halo_enabled)
    list(APPEND _halo_languages ${_halo_language})
  endif()
endforeach()
# CMake knows no MPI for CUDA, whose sources are C++.
if("CUDA" IN_LIST _halo_enabled AND NOT "CXX" IN_LIST _halo_enabled)
  enable_language(CXX)
  list(APPEND _halo_languages CXX)
endif()
find_dependency(MPI COMPONENTS ${_halo_languages})
if(TARGET halo::halo)
  return()
endif()

add_library(halo::halo SHARED IMPORTED)
set_target_properties(halo::halo PROPERTIES
  IMPORTED_LOCATION "${_halo_prefix}/lib/libhalo.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_halo_prefix}/include")
foreach(_halo_language IN LISTS _halo_languages)
  target_link_libraries(halo::halo INTERFACE MPI::MPI_${_halo_language})
endforeach()

# A compiled module suits only the compiler that made it, so your project compiles it, once.
if("Fortran" IN_LIST _halo_enabled)
  if(NOT TARGET halo_fortran)
    set(_halo_modules "${CMAKE_BINARY_DIR}/halo_fortran")
    file(MAKE_DIRECTORY "${_halo_modules}")
    add_library(halo_fortran STATIC EXCLUDE_FROM_ALL "${_halo_prefix}/include/halo.f90")
    set_target_properties(halo_fortran PROPERTIES
      Fortran_MODULE_DIRECTORY "${_halo_modules}"
      POSITION_INDEPENDENT_CODE ON)
    target_include_directories(halo_fortran INTERFACE "${_halo_modules}")
    target_link_libraries(halo_fortran PRIVATE "${_halo_prefix}/lib/libhalo.so")
  endif()
  target_link_libraries(halo::halo INTERFACE halo_fortran)
endif()
