! libhalo for Fortran. Compile this file with your program; halo.h says what each call does.
!
! Boxes count as in C: from 0, with `high` one past the last cell. So declare an array as
! u(-depth:nx+depth-1, ...), and loop with `do x = box%low(1), box%high(1) - 1`.
!
! The calls are functions that return the status. The options need no `size`, and texts are Fortran
! strings. A kernel is a bind(c) subroutine with the interface halo_kernel. halo_measure takes
! `times` third, before the optional `user` and `stream`. To bind several arrays, pass a list:
!   [halo_array(u), halo_array(v, halo_layout(stagger=[1, 0, 0])), halo_section(p), &
!    halo_array(data=device_pointer, value_bytes=8)]
! halo_rebind takes such a list too, and refuses arrays whose shapes or strides have changed.
module halo
  use, intrinsic :: iso_c_binding
  implicit none (type, external)
  private
  public :: halo_create, halo_free, halo_owned, halo_bind, halo_unbind, halo_exchange, halo_begin, &
            halo_progress, halo_end, halo_step, halo_check, halo_measure, halo_error, halo_kernel, &
            halo_array, halo_section, halo_accumulate, halo_rebind

  integer, parameter, public :: &
    HALO_VERSION = 2, &
    HALO_OK = 0, HALO_FAILED = 1, HALO_BAD_ARGUMENT = 2, HALO_WRONG_GHOSTS = 3, &
    HALO_UNAVAILABLE = 4, &
    HALO_PERIODIC = 0, HALO_DIRICHLET = 1, HALO_NEUMANN = 2, HALO_OPEN = 3, &
    HALO_HOST = 0, HALO_DEVICE = 1, &
    HALO_AUTO = 0, HALO_YES = 1, HALO_NO = 2, &
    HALO_DIRECT = 0, HALO_AXES = 1, &
    HALO_UNTYPED = 0, HALO_FLOAT16 = 1, HALO_BFLOAT16 = 2, HALO_FLOAT32 = 3, HALO_FLOAT64 = 4, &
    HALO_INT8 = 5, HALO_INT16 = 6, HALO_INT32 = 7, HALO_INT64 = 8, HALO_BYTES = 9, &
    HALO_NONE = -1

  ! C's Halo, whose name is the module's here.
  type, public :: halo_handle
    type(c_ptr), private :: c = c_null_ptr
    logical, private :: flat = .false.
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
    integer(c_int64_t) :: value_bytes = 0, stride(3) = 0, shape(3) = 0
    integer(c_int8_t) :: reserved(4) = 0
    integer(c_int32_t) :: components = 0
    integer(c_int64_t) :: component_stride = 0
    integer(c_int8_t) :: type = HALO_UNTYPED, stagger(3) = 0, width(2, 3) = 0, wall(2, 3) = 0
  end type

  ! What an array cannot say of itself. Widths and walls are indexed (side, axis). By default, an
  ! array's first dimensions are the grid's axes, and one more holds its components: so u(x, y, z, c),
  ! or u(x, y, c) on a flat grid. For u(c, x, y, z), set components_first.
  type, public :: halo_layout
    integer :: stagger(3) = 0, width(2, 3) = 0, wall(2, 3) = 0
    logical :: components_first = .false.
  end type

  type, public :: halo_set
    type(c_ptr), private :: c = c_null_ptr
    type(halo_array), allocatable, private :: arrays(:)
  end type

  ! The standard makes this the same type as mpi_f08's, which not every MPI has.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  type, public :: halo_times
    real(c_double) :: step_seconds, compute_seconds, split_seconds, exchange_seconds
    real(c_double) :: exposed, exposed_uncertainty, hidden, hidden_uncertainty
    character(:), allocatable :: transport, findings
    logical :: one_piece = .false.
    real(c_double) :: accumulate_seconds = 0
  end type

  ! Takes the communicator as mpi_f08 has it, or as an integer.
  interface halo_create
    module procedure create_f08, create_int32, create_int64
  end interface

  ! halo_array(u, layout) describes a real, complex or integer target of rank 2 to 4 whose rows have
  ! no gaps; halo_bind refuses any other. The layout is optional. It takes an asynchronous pointer,
  ! so the compiler rejects expressions and vector subscripts, which would be copies. For a
  ! `contiguous` one, gfortran copies an associate name.
  interface halo_array
    module procedure whole_real32, whole_real64, whole_complex32, whole_complex64
    module procedure whole_int32, whole_int64
  end interface

  ! halo_section(p) describes any section, after p => u(::2, :, :) or p => cells%energy. It takes
  ! nothing but a pointer, because gfortran loses the component when it is handed cells%energy.
  interface halo_section
    module procedure section_real32, section_real64, section_complex32, section_complex64
    module procedure section_int32, section_int64
  end interface

  ! Takes one array as halo_array does, or a list of halo_array.
  interface halo_bind
    module procedure bind_real32, bind_real64, bind_complex32, bind_complex64
    module procedure bind_int32, bind_int64, bind_arrays
  end interface

  abstract interface
    subroutine halo_kernel(box, stream, user) bind(c)
      import
      type(halo_box), intent(in) :: box
      type(c_ptr), value :: stream, user
    end subroutine
  end interface

  ! ---- The C side

  integer, parameter :: MOST_ARRAYS = 64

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
    real(c_double) :: accumulate_seconds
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

    integer(c_int) function c_rebind(set, data) bind(c, name='halo_rebind')
      import
      type(c_ptr), value :: set
      type(c_ptr), intent(in) :: data(*)
    end function

    integer(c_int) function c_accumulate(set, stream) bind(c, name='halo_accumulate')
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

  integer function create_int32(comm, options, handle) result(status)
    integer(c_int32_t), intent(in) :: comm
    type(halo_options), intent(in) :: options
    type(halo_handle), intent(out) :: handle
    character(len(options%transport) + 1, c_char), target :: transport
    type(c_options) :: c

    transport = trim(options%transport)//c_null_char
    c = c_options(c_sizeof(c), options%grid, options%depth, options%boundary, &
                  flag(options%corners), options%memory, options%box, options%process_grid, &
                  options%shell, c_loc(transport(1:1)), options%cuda_aware, &
                  flag(options%loopback), options%link_latency_us, &
                  options%link_bandwidth_gbs, options%peer_timeout, options%exchange, &
                  options%reserve_sms, options%split, flag(options%graph))
    status = c_create(comm, c, handle%c)
    handle%flat = options%grid(3) == 1 .and. options%depth(3) == 0
  end function

  integer function create_int64(comm, options, handle) result(status)
    integer(c_int64_t), intent(in) :: comm
    type(halo_options), intent(in) :: options
    type(halo_handle), intent(out) :: handle
    status = create_int32(int(comm, c_int32_t), options, handle)
  end function

  integer function create_f08(comm, options, handle) result(status)
    type(MPI_Comm), intent(in) :: comm
    type(halo_options), intent(in) :: options
    type(halo_handle), intent(out) :: handle
    status = create_int32(comm%MPI_VAL, options, handle)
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
    type(halo_array) :: given(size(arrays))

    given = arrays
    where (handle%flat .and. given%shape(3) > 1 .and. given%stagger(3) == 0 .and. &
           given%components == 0)
      given%components = int(given%shape(3), c_int32_t)
      given%component_stride = given%stride(3)
      given%shape(3) = 1
    end where
    status = c_bind(handle%c, size(arrays, kind=c_int), given, set%c)
    set%arrays = arrays
  end function

  ! An array that differs from the bound one is passed as NULL, which is refused.
  integer function halo_rebind(set, arrays) result(status)
    type(halo_set), intent(in) :: set
    type(halo_array), intent(in) :: arrays(:)
    type(c_ptr) :: data(MOST_ARRAYS)
    integer :: i

    data = c_null_ptr
    if (c_associated(set%c)) then
      do i = 1, merge(size(arrays), 0, size(arrays) == size(set%arrays))
        if (all(memory_of(arrays(i)) == memory_of(set%arrays(i)))) data(i) = arrays(i)%data
      end do
    end if
    status = c_rebind(set%c, data)
  end function

  function memory_of(array)
    type(halo_array), intent(in) :: array
    integer(c_int64_t) :: memory_of(10)
    memory_of = [integer(c_int64_t) :: array%value_bytes, array%type, array%stride, array%shape, &
                 array%components, array%component_stride]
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

  integer function halo_accumulate(set, stream) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    status = c_accumulate(set%c, or_null(stream))
  end function

  integer function halo_begin(set, stream) result(status)
    type(halo_set), intent(in) :: set
    type(c_ptr), intent(in), optional :: stream
    status = c_begin(set%c, or_null(stream))
  end function

  integer function halo_progress(set, done) result(status)
    type(halo_set), intent(in) :: set
    logical, intent(out), optional :: done
    integer(c_int) :: finished
    finished = 0
    status = c_progress(set%c, finished)
    if (present(done)) done = finished /= 0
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
    times%accumulate_seconds = c%accumulate_seconds
  end function

  function halo_error()
    character(:), allocatable :: halo_error
    halo_error = string(c_error())
  end function

  ! An array in which no two values adjoin may be a component such as cells%energy, for which
  ! gfortran passes the address of the first component.
  type(halo_array) function unless_gapped(given) result(array)
    type(halo_array), intent(in) :: given
    array = given
    if (all(abs([array%stride, array%component_stride]) /= 1)) array%data = c_null_ptr
  end function

  ! Fortran cannot be asked for strides, so they come from the addresses of the array's first corner,
  ! two values wide. An array without values is left as NULL, which halo_bind refuses on every rank.
  subroutine locate(array, extents, corner, given)
    type(halo_array), intent(inout) :: array
    integer(c_int64_t), intent(in) :: extents(:)
    integer(c_intptr_t), intent(in) :: corner(:)
    type(halo_layout), intent(in), optional :: given
    type(halo_layout) :: layout
    integer(c_int64_t) :: points(4), bytes(4)
    integer :: i

    if (size(corner) == 0) return
    if (present(given)) layout = given
    points = 1
    bytes = 0
    do i = 1, size(extents)
      points(i) = extents(i)
      if (extents(i) > 1) bytes(i) = corner(1 + 2**count(extents(:i - 1) > 1)) - corner(1)
    end do
    if (layout%components_first) then
      points = cshift(points, 1)
      bytes = cshift(bytes, 1)
    end if
    array%shape = points(:3)
    array%stride = bytes(:3) / array%value_bytes
    if (points(4) > 1) array%components = int(points(4), c_int32_t)
    array%component_stride = bytes(4) / array%value_bytes
    array%stagger = narrowed(layout%stagger)
    array%width = narrowed(layout%width)
    array%wall = narrowed(layout%wall)
    if (all(mod(bytes, array%value_bytes) == 0)) array%data = transfer(corner(1), c_null_ptr)
  end subroutine

  ! A number that does not fit becomes one that halo_bind refuses.
  elemental integer(c_int8_t) function narrowed(number)
    integer, intent(in) :: number
    narrowed = int(merge(number, -127, abs(number) <= 127), c_int8_t)
  end function

  impure elemental integer(c_intptr_t) function address(value)
    class(*), target, intent(in) :: value
    address = address_of_any(value)
  end function

  integer(c_intptr_t) function address_of_any(value) result(bits)
    type(*), target, intent(in) :: value
    bits = transfer(c_loc(value), bits)
  end function

  integer(c_int32_t) function flag(is_set)
    logical, intent(in) :: is_set
    flag = merge(1_c_int32_t, 0_c_int32_t, is_set)
  end function

  type(c_ptr) function or_null(given)
    type(c_ptr), intent(in), optional :: given
    or_null = c_null_ptr
    if (present(given)) or_null = given
  end function

  function string(address)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: string
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: string)
    string = transfer(letters, string)
  end function

  ! ---- The same three functions for each type. They index through pointers of a known rank, since
  ! gfortran otherwise loses the stride of a component.

  integer function bind_real32(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    real(c_float), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_real32(u, layout)], set)
  end function

  type(halo_array) function whole_real32(u, layout) result(array)
    real(c_float), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_real32(u, layout))
  end function

  type(halo_array) function section_real32(u, layout) result(array)
    real(c_float), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    real(c_float), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_FLOAT32)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function

  integer function bind_real64(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    real(c_double), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_real64(u, layout)], set)
  end function

  type(halo_array) function whole_real64(u, layout) result(array)
    real(c_double), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_real64(u, layout))
  end function

  type(halo_array) function section_real64(u, layout) result(array)
    real(c_double), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    real(c_double), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_FLOAT64)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function

  integer function bind_complex32(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    complex(c_float_complex), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_complex32(u, layout)], set)
  end function

  type(halo_array) function whole_complex32(u, layout) result(array)
    complex(c_float_complex), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_complex32(u, layout))
  end function

  type(halo_array) function section_complex32(u, layout) result(array)
    complex(c_float_complex), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    complex(c_float_complex), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_FLOAT32)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function

  integer function bind_complex64(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    complex(c_double_complex), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_complex64(u, layout)], set)
  end function

  type(halo_array) function whole_complex64(u, layout) result(array)
    complex(c_double_complex), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_complex64(u, layout))
  end function

  type(halo_array) function section_complex64(u, layout) result(array)
    complex(c_double_complex), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    complex(c_double_complex), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_FLOAT64)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function

  integer function bind_int32(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    integer(c_int32_t), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_int32(u, layout)], set)
  end function

  type(halo_array) function whole_int32(u, layout) result(array)
    integer(c_int32_t), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_int32(u, layout))
  end function

  type(halo_array) function section_int32(u, layout) result(array)
    integer(c_int32_t), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    integer(c_int32_t), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_INT32)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function

  integer function bind_int64(handle, u, set, layout) result(status)
    type(halo_handle), intent(in) :: handle
    integer(c_int64_t), pointer, asynchronous, intent(in) :: u(..)
    type(halo_set), intent(out) :: set
    type(halo_layout), intent(in), optional :: layout
    status = bind_arrays(handle, [whole_int64(u, layout)], set)
  end function

  type(halo_array) function whole_int64(u, layout) result(array)
    integer(c_int64_t), pointer, asynchronous, intent(in) :: u(..)
    type(halo_layout), intent(in), optional :: layout
    array = unless_gapped(section_int64(u, layout))
  end function

  type(halo_array) function section_int64(u, layout) result(array)
    integer(c_int64_t), pointer :: u(..)
    type(halo_layout), intent(in), optional :: layout
    integer(c_int64_t), pointer :: u2(:, :), u3(:, :, :), u4(:, :, :, :)
    integer(c_intptr_t), allocatable :: corner(:)
    array = halo_array(value_bytes=storage_size(u) / 8, type=HALO_INT64)
    if (.not. associated(u)) return
    associate (n => min(shape(u, c_int64_t), 2_c_int64_t))
      select rank (u)
      rank (2); u2(1:, 1:) => u; corner = [address(u2(:n(1), :n(2)))]
      rank (3); u3(1:, 1:, 1:) => u; corner = [address(u3(:n(1), :n(2), :n(3)))]
      rank (4); u4(1:, 1:, 1:, 1:) => u; corner = [address(u4(:n(1), :n(2), :n(3), :n(4)))]
      end select
    end associate
    if (allocated(corner)) call locate(array, shape(u, c_int64_t), corner, layout)
  end function
end module
