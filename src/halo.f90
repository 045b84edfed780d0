! libhalo for Fortran. Compile this file with your program; halo.h says what each call does.
!
! Boxes count as in C: from 0, with `high` one past the last cell. So declare an array as
! u(-depth:nx+depth-1, ...), and loop with `do x = box%low(1), box%high(1) - 1`.
!
! The calls are functions that return the status. The options need no `size`, and texts are Fortran
! strings. A kernel is a bind(c) subroutine with the interface halo_kernel. halo_measure takes
! `times` third, before the optional `user` and `stream`. To bind several arrays, pass a list:
!   [halo_array(u), halo_section(p), halo_array(data=device_pointer, value_bytes=8)]
module halo
  use, intrinsic :: iso_c_binding
  implicit none (type, external)
  private
  public :: halo_create, halo_free, halo_owned, halo_bind, halo_unbind, halo_exchange, halo_begin, &
            halo_progress, halo_end, halo_step, halo_check, halo_measure, halo_error, halo_kernel, &
            halo_array, halo_section

  integer, parameter, public :: &
    HALO_VERSION = 2, &
    HALO_OK = 0, HALO_FAILED = 1, HALO_BAD_ARGUMENT = 2, HALO_WRONG_GHOSTS = 3, &
    HALO_UNAVAILABLE = 4, &
    HALO_PERIODIC = 0, HALO_DIRICHLET = 1, HALO_NEUMANN = 2, HALO_OPEN = 3, &
    HALO_HOST = 0, HALO_DEVICE = 1, &
    HALO_AUTO = 0, HALO_YES = 1, HALO_NO = 2, &
    HALO_DIRECT = 0, HALO_AXES = 1

  ! C's Halo, whose name is the module's here.
  type, public :: halo_handle
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: halo_set
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, bind(c), public :: halo_box
    integer(c_int64_t) :: low(3) = 0, high(3) = 0
  end type

  type, public :: halo_options
    integer(c_int64_t) :: grid(3) = 0
    integer(c_int32_t) :: depth(3) = 0, boundary(3) = HALO_PERIODIC
    logical :: corners = .false.
    integer(c_int32_t) :: memory = HALO_HOST
    type(halo_box) :: box
    integer(c_int32_t) :: process_grid(3) = 0, shell(3) = 0
    character(32) :: transport = 'auto'
    integer(c_int32_t) :: cuda_aware = HALO_AUTO
    logical :: loopback = .false.
    real(c_double) :: link_latency_us = 0, link_bandwidth_gbs = 0, peer_timeout = 0
    integer(c_int64_t) :: exchange = HALO_DIRECT
    integer(c_int64_t) :: reserve_sms = 0
    integer(c_int32_t) :: split = HALO_AUTO
    logical :: graph = .false.
  end type

  type, bind(c) :: halo_array
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: value_bytes = 0, stride(3) = 0, shape(3) = 0, reserved(4) = 0
  end type

  type, public :: halo_times
    real(c_double) :: step_seconds, compute_seconds, split_seconds, exchange_seconds
    real(c_double) :: exposed, exposed_uncertainty, hidden, hidden_uncertainty
    character(:), allocatable :: transport, findings
    logical :: one_piece = .false.
  end type

  ! halo_array(u) describes a real target of rank 3 whose rows have no gaps; halo_bind refuses any
  ! other. It takes an asynchronous pointer, so the compiler rejects expressions and vector
  ! subscripts, which would be copies. For a `contiguous` one, gfortran copies an associate name.
  interface halo_array
    module procedure whole_float, whole_double
  end interface

  ! halo_section(p) describes any section, after p => u(::2, :, :) or p => cells%energy. It takes
  ! nothing but a pointer, because gfortran loses the component when it is handed cells%energy.
  interface halo_section
    module procedure section_float, section_double
  end interface

  ! Takes one array as halo_array does, or a list of halo_array.
  interface halo_bind
    module procedure bind_float, bind_double, bind_arrays
  end interface

  abstract interface
    subroutine halo_kernel(box, stream, user) bind(c)
      import
      type(halo_box), intent(in) :: box
      type(c_ptr), value :: stream, user
    end subroutine
  end interface

  ! ---- The C side

  type, bind(c) :: c_options
    integer(c_size_t) :: size
    integer(c_int64_t) :: grid(3)
    integer(c_int32_t) :: depth(3), boundary(3), corners, memory
    type(halo_box) :: box
    integer(c_int32_t) :: process_grid(3), shell(3)
    type(c_ptr) :: transport
    integer(c_int32_t) :: cuda_aware, loopback
    real(c_double) :: link_latency_us, link_bandwidth_gbs, peer_timeout
    integer(c_int64_t) :: exchange
    integer(c_int64_t) :: reserve_sms
    integer(c_int32_t) :: split, graph
  end type

  type, bind(c) :: c_times
    integer(c_size_t) :: size
    real(c_double) :: step_seconds, compute_seconds, split_seconds, exchange_seconds
    real(c_double) :: exposed, exposed_uncertainty, hidden, hidden_uncertainty
    type(c_ptr) :: transport, findings
    integer(c_int64_t) :: one_piece
  end type

  interface
    integer(c_int) function c_create(comm, options, handle) bind(c, name='halo_create_fortran')
      import
      integer(c_int), value :: comm
      type(c_options), intent(in) :: options
      type(c_ptr), intent(out) :: handle
    end function

    integer(c_int) function c_free(handle) bind(c, name='halo_free')
      import
      type(c_ptr), value :: handle
    end function

    type(halo_box) function c_owned(handle) bind(c, name='halo_owned')
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function c_bind(handle, count, arrays, set) bind(c, name='halo_bind')
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: count
      type(halo_array), intent(in) :: arrays(*)
      type(c_ptr), intent(out) :: set
    end function

    integer(c_int) function c_unbind(set) bind(c, name='halo_unbind')
      import
      type(c_ptr), value :: set
    end function

    integer(c_int) function c_exchange(set, stream) bind(c, name='halo_exchange')
      import
      type(c_ptr), value :: set, stream
    end function

    integer(c_int) function c_begin(set, stream) bind(c, name='halo_begin')
      import
      type(c_ptr), value :: set, stream
    end function

    integer(c_int) function c_progress(set, done) bind(c, name='halo_progress')
      import
      type(c_ptr), value :: set
      integer(c_int), intent(inout) :: done
    end function

    integer(c_int) function c_end(set, stream) bind(c, name='halo_end')
      import
      type(c_ptr), value :: set, stream
    end function

    integer(c_int) function c_step(set, kernel, user, stream) bind(c, name='halo_step')
      import
      type(c_ptr), value :: set, user, stream
      type(c_funptr), value :: kernel
    end function

    integer(c_int) function c_check(set, stream, wrong) bind(c, name='halo_check')
      import
      type(c_ptr), value :: set, stream
      integer(c_int64_t), intent(out), optional :: wrong
    end function

    integer(c_int) function c_measure(set, kernel, user, stream, times) bind(c, name='halo_measure')
      import
      type(c_ptr), value :: set, user, stream
      type(c_funptr), value :: kernel
      type(c_ptr), intent(out) :: times
    end function

    type(c_ptr) function c_error() bind(c, name='halo_error')
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! With mpi_f08, pass comm%mpi_val.
  integer function halo_create(comm, options, handle) result(status)
    integer, intent(in) :: comm
    type(halo_options), intent(in) :: options
    type(halo_handle), intent(out) :: handle
    character(len(options%transport) + 1, c_char), target :: transport
    type(c_options) :: c

    transport = trim(options%transport)//c_null_char
    c = c_options(c_sizeof(c), options%grid, options%depth, options%boundary, &
                  merge(1, 0, options%corners), options%memory, options%box, options%process_grid, &
                  options%shell, c_loc(transport(1:1)), options%cuda_aware, &
                  merge(1, 0, options%loopback), options%link_latency_us, &
                  options%link_bandwidth_gbs, options%peer_timeout, options%exchange, &
                  options%reserve_sms, options%split, merge(1, 0, options%graph))
    status = c_create(int(comm, c_int), c, handle%c)
  end function

  integer function halo_free(handle) result(status)
    type(halo_handle), intent(inout) :: handle
    status = c_free(handle%c)
    if (status == HALO_OK) handle%c = c_null_ptr
  end function

  type(halo_box) function halo_owned(handle)
    type(halo_handle), intent(in) :: handle
    halo_owned = c_owned(handle%c)
  end function

  integer function bind_arrays(handle, arrays, set) result(status)
    type(halo_handle), intent(in) :: handle
    type(halo_array), intent(in) :: arrays(:)
    type(halo_set), intent(out) :: set
    status = c_bind(handle%c, size(arrays, kind=c_int), arrays, set%c)
  end function

  integer function bind_float(handle, u, set) result(status)
    type(halo_handle), intent(in) :: handle
    real(c_float), pointer, asynchronous, intent(in) :: u(:, :, :)
    type(halo_set), intent(out) :: set
    status = bind_arrays(handle, [whole_float(u)], set)
  end function

  integer function bind_double(handle, u, set) result(status)
    type(halo_handle), intent(in) :: handle
    real(c_double), pointer, asynchronous, intent(in) :: u(:, :, :)
    type(halo_set), intent(out) :: set
    status = bind_arrays(handle, [whole_double(u)], set)
  end function

  integer function halo_unbind(set) result(status)
    type(halo_set), intent(inout) :: set
    status = c_unbind(set%c)
    if (status == HALO_OK) set%c = c_null_ptr
  end function

  integer function halo_exchange(set, stream) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    status = c_exchange(set%c, or_null(stream))
  end function

  integer function halo_begin(set, stream) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    status = c_begin(set%c, or_null(stream))
  end function

  integer function halo_progress(set, done) result(status)
    type(halo_set), intent(in) :: set
    logical, intent(out), optional :: done
    integer(c_int) :: flag
    flag = 0
    status = c_progress(set%c, flag)
    if (present(done)) done = flag /= 0
  end function

  integer function halo_end(set, stream) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    status = c_end(set%c, or_null(stream))
  end function

  integer function halo_step(set, kernel, user, stream) result(status)
    type(halo_set), intent(in) :: set
    procedure(halo_kernel) :: kernel
    type(c_ptr), intent(in), optional :: user, stream
    status = c_step(set%c, c_funloc(kernel), or_null(user), or_null(stream))
  end function

  integer function halo_check(set, stream, wrong) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    integer(c_int64_t), intent(out), optional :: wrong
    status = c_check(set%c, or_null(stream), wrong)
  end function

  integer function halo_measure(set, kernel, times, user, stream) result(status)
    type(halo_set), intent(in) :: set
    procedure(halo_kernel) :: kernel
    type(halo_times), intent(out) :: times
    type(c_ptr), intent(in), optional :: user, stream
    type(c_ptr) :: address
    type(c_times), pointer :: c

    status = c_measure(set%c, c_funloc(kernel), or_null(user), or_null(stream), address)
    if (status /= HALO_OK) return
    call c_f_pointer(address, c)
    times = halo_times(c%step_seconds, c%compute_seconds, c%split_seconds, c%exchange_seconds, &
                       c%exposed, c%exposed_uncertainty, c%hidden, c%hidden_uncertainty, '', '')
    times%transport = string(c%transport)
    times%findings = string(c%findings)
    times%one_piece = c%one_piece /= 0
  end function

  function halo_error()
    character(:), allocatable :: halo_error
    halo_error = string(c_error())
  end function

  type(halo_array) function whole_float(u) result(array)
    real(c_float), pointer, asynchronous, intent(in) :: u(:, :, :)
    real(c_float), pointer :: section(:, :, :)
    section => u
    array = unless_gapped(section_float(section))
  end function

  type(halo_array) function whole_double(u) result(array)
    real(c_double), pointer, asynchronous, intent(in) :: u(:, :, :)
    real(c_double), pointer :: section(:, :, :)
    section => u
    array = unless_gapped(section_double(section))
  end function

  ! An array in which no two cells adjoin may be a component such as cells%energy, for which
  ! gfortran passes the address of the first component.
  type(halo_array) function unless_gapped(given) result(array)
    type(halo_array), intent(in) :: given
    array = given
    if (all(abs(array%stride) /= 1)) array%data = c_null_ptr
  end function

  ! An array without cells is left as NULL, which halo_bind refuses on every rank.
  type(halo_array) function section_float(u) result(array)
    real(c_float), pointer :: u(:, :, :)
    integer(c_int64_t) :: i(3), j(3)

    array%value_bytes = c_sizeof(0.0_c_float)
    if (.not. associated(u)) return
    if (size(u, kind=c_int64_t) == 0) return
    i = lbound(u, kind=c_int64_t)
    j = min(i + 1, ubound(u, kind=c_int64_t))
    call locate(array, shape(u, c_int64_t), c_loc(u(i(1), i(2), i(3))), &
                [c_loc(u(j(1), i(2), i(3))), c_loc(u(i(1), j(2), i(3))), &
                 c_loc(u(i(1), i(2), j(3)))])
  end function

  type(halo_array) function section_double(u) result(array)
    real(c_double), pointer :: u(:, :, :)
    integer(c_int64_t) :: i(3), j(3)

    array%value_bytes = c_sizeof(0.0_c_double)
    if (.not. associated(u)) return
    if (size(u, kind=c_int64_t) == 0) return
    i = lbound(u, kind=c_int64_t)
    j = min(i + 1, ubound(u, kind=c_int64_t))
    call locate(array, shape(u, c_int64_t), c_loc(u(i(1), i(2), i(3))), &
                [c_loc(u(j(1), i(2), i(3))), c_loc(u(i(1), j(2), i(3))), &
                 c_loc(u(i(1), i(2), j(3)))])
  end function

  ! Fortran cannot be asked for strides, so they come from where the next cell on each axis is.
  subroutine locate(array, cells, first, next)
    type(halo_array), intent(inout) :: array
    integer(c_int64_t), intent(in) :: cells(3)
    type(c_ptr), intent(in) :: first, next(3)
    integer(c_int64_t) :: bytes(3)

    bytes = transfer(next, 0_c_intptr_t, 3) - transfer(first, 0_c_intptr_t)
    array%shape = cells
    array%stride = bytes / array%value_bytes
    if (all(mod(bytes, array%value_bytes) == 0)) array%data = first
  end subroutine

  type(c_ptr) function or_null(address)
    type(c_ptr), intent(in), optional :: address
    or_null = c_null_ptr
    if (present(address)) or_null = address
  end function

  function string(address)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: string
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: string)
    string = transfer(letters, string)
  end function
end module
