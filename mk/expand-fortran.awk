# Makes halo.f90. Fortran has no templates, so the lines from @each to @end are repeated for each
# type and rank of array. Assumed rank will not do: gfortran then loses the stride of a component.
BEGIN {
  types = split("real(c_float) real(c_double) complex(c_float_complex) complex(c_double_complex) " \
                "integer(c_int32_t) integer(c_int64_t)", type)
  split("real32 real64 complex32 complex64 int32 int64", name)
  split("FLOAT32 FLOAT64 FLOAT32 FLOAT64 INT32 INT64", number)
}

$1 == "@each" { block = ""; inside = 1; next }

$1 == "@end" {
  for (t = 1; t <= types; t++) {
    colons = ":"
    corner = "i(1):j(1)"
    for (rank = 2; rank <= 4; rank++) {
      colons = colons ", :"
      corner = corner ", i(" rank "):j(" rank ")"
      text = block
      gsub(/@NAME@/, name[t] "_" rank, text)
      gsub(/@TYPE@/, type[t], text)
      gsub(/@NUMBER@/, "HALO_" number[t], text)
      gsub(/@COLONS@/, colons, text)
      gsub(/@CORNER@/, corner, text)
      printf "%s", text
    }
  }
  inside = 0
  next
}

inside { block = block $0 "\n"; next }

{ print }
