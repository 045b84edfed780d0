! Uses the halo module on 4 ranks. Each leaves its arrays in NAME.RANK and what the calls said in
! said.RANK, for test_bindings.py to judge.
module kernels
  use, intrinsic :: iso_c_binding
  use halo
  implicit none
  real(c_double), allocatable, target :: old(:, :, :), new(:, :, :)
contains
  subroutine scale_left(box, stream, user) bind(c)
    type(halo_box), intent(in) :: box
    type(c_ptr), value :: stream, user
    real(c_double), pointer :: factor
    if (c_associated(stream)) error stop 'host memory has no stream'
    call c_f_pointer(user, factor)
    associate (i => box%low, j => box%high - 1)
      new(i(1):j(1), i(2):j(2), i(3):j(3)) = factor * old(i(1) - 1:j(1) - 1, i(2):j(2), i(3):j(3))
    end associate
  end subroutine
end module

program use_fortran
  use mpi_f08
  use kernels
  implicit none
  integer, parameter :: long = c_int64_t
  type(halo_options), parameter :: plain = halo_options(grid=[13, 10, 7], depth=1)
  type(halo_options) :: options
  type(halo_handle) :: handle
  type(halo_set) :: set
  type(halo_box) :: own
  integer(long) :: n(3) ! cells with the ghosts
  integer :: rank, said

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  open (newunit=said, file=own_file('said'))
  call walls()
  call flat_halves()
  call sections()
  call steps()
  call bad_arrays()
  call bad_options()
  close (said)
  call MPI_Finalize()

contains

  subroutine walls()
    real(c_float), allocatable, target :: u(:, :, :)
    call create(MPI_COMM_WORLD, halo_options(grid=plain%grid, depth=[3, 2, 1], corners=.true., &
                                             boundary=[HALO_NEUMANN, HALO_OPEN, HALO_DIRICHLET]))
    allocate (u(-3:n(1) - 4, 100:n(2) + 99, n(3)))
    u(:, :, :) = real(field(), c_float)
    call ok(halo_bind(handle, u, set))
    call ok(halo_begin(set))
    call ok(halo_progress(set))
    call ok(halo_end(set, c_null_ptr))
    call keep('walls', real(u, c_double))
  end subroutine

  ! Two communicators, whose ranks bring their own boxes.
  subroutine flat_halves()
    type(MPI_Comm) :: half
    type(halo_box) :: box
    call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), 0, half)
    box = halo_box([0, 0, 0], [13, 3, 1])
    if (rank >= 2) box = halo_box([0, 3, 0], [13, 10, 1])
    call create(half, halo_options(grid=[13, 10, 1], depth=[1, 2, 0], box=box))
    old = field()
    call ok(halo_bind(handle, old, set))
    call ok(halo_exchange(set))
    call keep('flat', old)
  end subroutine

  subroutine sections()
    type cell
      real(c_double) :: density, energy
    end type
    real(c_double), allocatable, target :: wide(:, :, :), levels(:, :, :, :), packed(:)
    real(c_double), allocatable, target :: padded(:, :, :)
    type(cell), allocatable, target :: cells(:, :, :)
    real(c_float), allocatable, target :: mixed(:, :, :, :)
    real(c_double), pointer :: strided(:, :, :), component(:, :, :)
    real(c_float), pointer :: interleaved(:, :, :)

    call create(MPI_COMM_WORLD, plain)
    allocate (wide(2 * n(1), n(2) + 3, n(3)), levels(n(1), n(2), n(3), 2))
    allocate (cells(n(1), n(2), n(3)), mixed(3, n(1), n(2), n(3)))
    strided => wide(::2, 3:n(2) + 2, n(3):1:-1)
    component => cells%energy
    interleaved => mixed(2, :, :, :)
    strided = field()
    cells%energy = field()
    interleaved = real(field(), c_float)
    levels(:, :, :, 2) = field()
    packed = reshape(field(), [product(n)])
    call ok(halo_bind(handle, [halo_section(strided), halo_section(component), &
                               halo_array(levels(:, :, :, 2)), &
                               halo_array(data=c_loc(packed), value_bytes=8)], set))
    call ok(halo_exchange(set))
    call ok(halo_unbind(set))
    call say('unbound', halo_exchange(set))
    call ok(halo_bind(handle, [halo_section(interleaved)], set))
    call ok(halo_exchange(set))
    call ok(halo_unbind(set))
    associate (v => cells%energy)
      call say('associated', halo_bind(handle, v, set))
      call say('listed', halo_bind(handle, [halo_array(v)], set))
    end associate
    call say('energy', halo_bind(handle, cells%energy, set))
    call say('gaps', halo_bind(handle, mixed(2, :, :, :), set))
    allocate (padded(n(1) + 5, n(2), 2 * n(3)))
    associate (v => padded(3:n(1) + 2, :, ::2))
      v = field()
      call ok(halo_bind(handle, v, set))
      call ok(halo_exchange(set))
      call keep('padded', v)
    end associate
    call keep('strided', strided)
    call keep('component', cells%energy)
    call keep('interleaved', real(interleaved, c_double))
    call keep('level', levels(:, :, :, 2))
    call keep('packed', reshape(packed, n))
  end subroutine

  subroutine steps()
    real(c_double), target :: factor
    type(halo_times) :: times
    integer(long) :: wrong

    ! The slow link makes sure of a finding.
    call create(MPI_COMM_WORLD, halo_options(grid=plain%grid, depth=1, transport='staged', &
                                             link_latency_us=3000))
    deallocate (old)
    allocate (old(-1:n(1) - 2, -1:n(2) - 2, -1:n(3) - 2))
    old(:, :, :) = field()
    allocate (new, source=old)
    call ok(halo_bind(handle, old, set))
    call ok(halo_exchange(set))
    call ok(halo_bind(handle, new, set))
    factor = 2
    call ok(halo_step(set, scale_left, c_loc(factor)))
    call keep('stepped', new)
    factor = 3
    call ok(halo_measure(set, scale_left, times, user=c_loc(factor)))
    call keep('measured', new)
    write (said, '(a, *(1x, g0))') 'seconds', times%step_seconds, times%compute_seconds, &
      times%exchange_seconds
    write (said, '(*(a))') 'used ', times%transport, '.'
    write (said, '(*(a))') 'finding ', times%findings(:index(times%findings, new_line('a')) - 1)

    call ok(halo_check(set))
    if (rank == 1) new(0:1, 0, -1) = 0
    call say('check', halo_check(set, wrong=wrong))
    write (said, '(a, i0)') 'wrong ', wrong
  end subroutine

  ! Only rank 1 is at fault, here and below.
  subroutine bad_arrays()
    real(c_double), pointer, contiguous :: u(:, :, :)
    u => new
    if (rank == 1) u => new(:, :, 0:)
    call say('short', halo_bind(handle, u, set))
    if (rank == 1) u => new(:, :, 1:0)
    call say('empty', halo_bind(handle, u, set))
    if (rank == 1) u => null()
    call say('null', halo_bind(handle, u, set))
    call ok(halo_free(handle))
    call say('freed', halo_bind(handle, new, set))
  end subroutine

  subroutine bad_options()
    character(*), parameter :: names(*) = [character(18) :: 'process_grid', 'shell', 'memory', &
      'transport', 'cuda_aware', 'loopback', 'link_latency_us', 'link_bandwidth_gbs', &
      'peer_timeout', 'exchange']
    integer :: i
    do i = 1, size(names)
      options = plain
      if (rank == 1) then
        if (i == 1) options%process_grid(2) = -1
        if (i == 2) options%shell(3) = -1
        if (i == 3) options%memory = HALO_DEVICE
        if (i == 4) options%transport = 'pigeon'
        if (i == 5) options%cuda_aware = HALO_NO
        if (i == 6) options%loopback = .true.
        if (i == 7) options%link_latency_us = -1
        if (i == 8) options%link_bandwidth_gbs = -1
        if (i == 9) options%peer_timeout = -1
        if (i == 10) options%exchange = HALO_AXES
      end if
      call say(trim(names(i)), halo_create(MPI_COMM_WORLD%mpi_val, options, handle))
    end do
  end subroutine

  subroutine create(comm, chosen)
    type(MPI_Comm), intent(in) :: comm
    type(halo_options), intent(in) :: chosen
    options = chosen
    call ok(halo_free(handle))
    call ok(halo_create(comm%mpi_val, options, handle))
    own = halo_owned(handle)
    n = own%high - own%low + 2 * options%depth
  end subroutine

  ! As in expected.py.
  function field() result(u)
    real(c_double), allocatable :: u(:, :, :)
    integer(long) :: x, y, z
    associate (i => own%low, j => own%high - 1, d => options%depth, grid => options%grid)
      allocate (u(i(1) - d(1):j(1) + d(1), i(2) - d(2):j(2) + d(2), i(3) - d(3):j(3) + d(3)))
      u = 0.5
      do concurrent (z=i(3):j(3), y=i(2):j(2), x=i(1):j(1))
        u(x, y, z) = real(1 + x + grid(1) * (y + grid(2) * z), c_double)
      end do
    end associate
  end function

  function own_file(name)
    character(*), intent(in) :: name
    character(len(name) + 2) :: own_file
    write (own_file, '(a, ".", i1)') name, rank
  end function

  subroutine keep(name, u)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: u(:, :, :)
    integer :: file
    open (newunit=file, file=own_file(name), access='stream')
    write (file) own%low, own%high, u
    close (file)
  end subroutine

  subroutine say(name, status)
    character(*), intent(in) :: name
    integer, intent(in) :: status
    write (said, '(a, 1x, i0, 1x, a)') name, status, halo_error()
  end subroutine

  subroutine ok(status)
    integer, intent(in) :: status
    if (status == HALO_OK) return
    print '(a)', halo_error()
    call MPI_Abort(MPI_COMM_WORLD, status)
  end subroutine
end program
