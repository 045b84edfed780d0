! Heat in a periodic box, with the interior computed while the halos travel.
!     mpifort $(pkg-config --variable=includedir halo)/halo.f90 heat.f90 $(pkg-config --libs halo)
!     mpirun -np 8 ./a.out
program heat
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
  use mpi_f08
  use halo
  implicit none
  integer(int64), parameter :: grid(3) = [48, 40, 36]
  type(halo_handle) :: handle
  type(halo_set) :: set(0:1)
  type(halo_box) :: own
  real(real64), allocatable, target :: u(:, :, :, :) ! two time levels
  integer(int64) :: at(3), n(3), x, y, z
  integer :: step, from, to

  call MPI_Init()
  call check(halo_create(MPI_COMM_WORLD%mpi_val, halo_options(grid=grid, depth=1), handle))
  own = halo_owned(handle)
  at = own%low
  n = own%high - own%low
  allocate (u(-1:n(1), -1:n(2), -1:n(3), 0:1), source=0.0_real64)
  call check(halo_bind(handle, u(:, :, :, 0), set(0)))
  call check(halo_bind(handle, u(:, :, :, 1), set(1)))
  do concurrent (z=0:n(3) - 1, y=0:n(2) - 1, x=0:n(1) - 1)
    u(x, y, z, 0) = real(mod((at(1) + x) * (at(2) + y + 3 * (at(3) + z)), 17_int64), real64)
  end do

  do step = 1, 16
    to = mod(step, 2)
    from = 1 - to
    call check(halo_begin(set(from)))
    do z = 1, n(3) - 2 ! the interior reads no ghosts
      call diffuse(halo_box([1_int64, 1_int64, z], [n(1) - 1, n(2) - 1, z + 1]))
      call check(halo_progress(set(from)))
    end do
    call check(halo_end(set(from)))
    call diffuse_shell()
  end do

  call print_checksum()
  call check(halo_free(handle))
  call MPI_Finalize()

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == HALO_OK) return
    write (error_unit, '(a)') halo_error()
    call MPI_Abort(MPI_COMM_WORLD, status)
  end subroutine

  subroutine diffuse(box)
    type(halo_box), intent(in) :: box
    integer(int64) :: x, y, z
    do z = box%low(3), box%high(3) - 1
      do y = box%low(2), box%high(2) - 1
        do x = box%low(1), box%high(1) - 1
          u(x, y, z, to) = (u(x - 1, y, z, from) + u(x + 1, y, z, from) + u(x, y - 1, z, from) + &
                            u(x, y + 1, z, from) + u(x, y, z - 1, from) + u(x, y, z + 1, from) + &
                            u(x, y, z, from) + u(x, y, z, from)) / 8
        end do
      end do
    end do
  end subroutine

  ! Computing an edge once for each of its faces does no harm.
  subroutine diffuse_shell()
    type(halo_box) :: face
    integer :: axis, side
    do axis = 1, 3
      do side = 0, 1
        face = halo_box(high=n)
        face%low(axis) = side * (n(axis) - 1)
        face%high(axis) = face%low(axis) + 1
        call diffuse(face)
      end do
    end do
  end subroutine

  ! The sum of the values' bits, weighted by position, modulo 2**64: the same for any split.
  ! Fortran's integers must not overflow, so it is kept as two halves of 32 bits.
  subroutine print_checksum()
    character, parameter :: hex(0:15) = transfer('0123456789abcdef', 'a', 16)
    integer(int64) :: halves(2), bits, weight
    integer :: rank, half, bit

    halves = 0
    do z = 0, n(3) - 1
      do y = 0, n(2) - 1
        do x = 0, n(1) - 1
          bits = transfer(u(x, y, z, to), bits)
          weight = 2 * (at(1) + x + grid(1) * (at(2) + y + grid(2) * (at(3) + z))) + 1
          halves = carried(halves + weight * ibits(bits, [32, 0], 32))
        end do
      end do
    end do
    call MPI_Allreduce(MPI_IN_PLACE, halves, 2, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD)
    halves = carried(halves)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    if (rank == 0) print '(*(a))', 'checksum ', &
      ((hex(ibits(halves(half), bit, 4)), bit=28, 0, -4), half=1, 2)
  end subroutine

  pure function carried(halves)
    integer(int64), intent(in) :: halves(2)
    integer(int64) :: carried(2)
    carried = ibits([halves(1) + shiftr(halves(2), 32), halves(2)], 0, 32)
  end function
end program
