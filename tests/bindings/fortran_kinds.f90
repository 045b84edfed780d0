! Every type and rank of array, and the layouts, on 2 ranks that share a flat grid along x. Each
! point holds its global x, times a factor for its component.
program fortran_kinds
  use, intrinsic :: iso_c_binding
  use mpi_f08, only: MPI_COMM_WORLD, MPI_Init, MPI_Finalize
  use halo
  implicit none
  integer, parameter :: n = 4
  type(halo_handle) :: handle
  type(halo_set) :: set
  type(halo_box) :: own
  integer :: x(-1:n + 1), i

  call MPI_Init()
  call ok(halo_create(MPI_COMM_WORLD, halo_options(grid=[2 * n, 2, 1], depth=[1, 0, 0], &
                                                   process_grid=[2, 1, 1]), handle))
  own = halo_owned(handle)
  x = [(modulo(int(own%low(1)) + i, 2 * n) + 1, i=-1, n + 1)]
  call types()
  call components()
  call layouts()
  call arguments()
  call ok(halo_free(handle))
  call MPI_Finalize()
  print '(a)', 'passed'

contains

  ! With ghosts of zero, or with all of them filled.
  function plane(filled)
    logical, intent(in) :: filled
    integer :: plane(-1:n, 2)
    plane = spread(x(:n), 2, 2)
    if (.not. filled) plane([-1, n], :) = 0
  end function

  subroutine types()
    real(c_float), target :: a(-1:n, 2)
    real(c_double), target :: b(-1:n, 2, 1)
    complex(c_float_complex), target :: c(-1:n, 2)
    complex(c_double_complex), target :: d(-1:n, 2)
    integer(c_int32_t), target :: e(-1:n, 2)
    integer(c_int64_t), target :: f(-1:n, 2)
    a = plane(.false.); b(:, :, 1) = a; c = a * (1, 2); d = c; e = int(a, c_int32_t); f = e
    call ok(halo_bind(handle, [halo_array(a), halo_array(b), halo_array(c), halo_array(d), &
                               halo_array(e), halo_array(f)], set))
    call ok(halo_exchange(set))
    call expect(all(a == plane(.true.) .and. b(:, :, 1) == a .and. c == a * (1, 2) .and. &
                    d == c .and. e == a .and. f == a))
    call ok(halo_accumulate(set))
    call expect(all(a(:, 1) == x(:n) * [1, 2, 1, 1, 2, 1]))
    call expect(all(b(:, :, 1) == a .and. c == a * (1, 2) .and. d == c .and. e == a .and. f == a))
    call ok(halo_unbind(set))
    call ok(halo_bind(handle, c, set))
    call ok(halo_bind(handle, e, set))
  end subroutine

  subroutine components()
    type cell
      integer(c_int32_t) :: tag, count
    end type
    real(c_double), target :: flat(-1:n, 2, 3), last(-1:n, 2, 1, 3), first(3, -1:n, 2, 1)
    type(cell), target :: cells(3, -1:n, 2)
    integer(c_int32_t), pointer :: counts(:, :, :)
    type(halo_layout), parameter :: interleaved = halo_layout(components_first=.true.)
    do i = 1, 3
      flat(:, :, i) = i * plane(.false.)
      first(i, :, :, 1) = flat(:, :, i)
    end do
    last(:, :, 1, :) = flat
    cells%tag = 7
    cells%count = int(first(:, :, :, 1), c_int32_t)
    counts => cells%count
    call ok(halo_bind(handle, [halo_array(flat), halo_array(last), halo_array(first, interleaved), &
                               halo_section(counts, interleaved)], set))
    call ok(halo_exchange(set))
    do i = 1, 3
      call expect(all(flat(:, :, i) == i * plane(.true.) .and. first(i, :, :, 1) == flat(:, :, i)))
    end do
    call expect(all(last(:, :, 1, :) == flat) .and. all(cells%tag == 7) .and. &
                all(cells%count == first(:, :, :, 1)))
    call expect(halo_bind(handle, first, set) == HALO_BAD_ARGUMENT)
  end subroutine

  subroutine layouts()
    real(c_double), target :: u(-1:n + 1, 2)
    type(halo_layout) :: layout
    call expect(halo_bind(handle, u, set) == HALO_BAD_ARGUMENT)
    call expect(index(halo_error(), 'stagger') > 0)
    layout = halo_layout(stagger=[1, 0, 0])
    layout%width(1, 1) = 257
    call expect(halo_bind(handle, u, set, layout) == HALO_BAD_ARGUMENT)
    layout%width(1, 1) = HALO_NONE
    layout%wall(:, 1) = [HALO_NEUMANN, HALO_DIRICHLET]
    u = 0
    u(0:n - 1, :) = spread(x(0:n - 1), 2, 2)
    call ok(halo_bind(handle, u, set, layout))
    call ok(halo_exchange(set))
    if (own%low(1) == 0) call expect(all(u(:, 2) == [0, 1, 2, 3, 4, 5, 6]))
    if (own%low(1) == n) call expect(all(u(:, 2) == [0, 5, 6, 7, 8, 0, -8]))
  end subroutine

  subroutine arguments()
    real(c_double), target :: bound(-1:n, 2), wide(-1:n + 1, 2)
    real(c_double) :: other(-1:n, 2)
    call ok(halo_bind(handle, bound, set))
    call expect(halo_rebind(set, [halo_array(wide(:n, :))]) == HALO_BAD_ARGUMENT)
    call expect(halo_rebind(set, [halo_array(bound), halo_array(bound)]) == HALO_BAD_ARGUMENT)
    other = plane(.false.)
    call exchange(other)
    call expect(all(other == plane(.true.)))
  end subroutine

  subroutine exchange(u)
    real(c_double), target, intent(inout) :: u(:, :)
    call ok(halo_rebind(set, [halo_array(u)]))
    call ok(halo_exchange(set))
  end subroutine

  subroutine expect(holds)
    logical, intent(in) :: holds
    if (.not. holds) error stop 'a result is wrong'
  end subroutine

  subroutine ok(status)
    integer, intent(in) :: status
    if (status /= HALO_OK) error stop halo_error()
  end subroutine
end program
