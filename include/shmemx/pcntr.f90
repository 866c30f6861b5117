! pcntr for Fortran MPI programs: <shmemx/mpi_pcntr.h> as subroutines whose last argument is an optional error code.
! A compiled module belongs to one compiler, so compile this file with your program:
!
!   mpifort $(pkg-config --variable=fortran_module pcntr-mpi) app.f90 $(pkg-config --libs pcntr-mpi)
!
! A window is an integer, or a type(MPI_Win) of mpi_f08. Counters are unsigned in C, so they turn negative at 2**63.
module pcntr
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_int64_t, c_null_char
  implicit none
  private

  integer, parameter, public :: PCNTR_SUCCESS = 0, PCNTR_EINVAL = 1, PCNTR_ECONTEXT = 2, PCNTR_EUNKNOWN = 3
  integer, parameter, public :: PCNTR_ESTATE = 4, PCNTR_ENOMEM = 5
  integer, parameter, public :: PCNTR_LAYER_CALL = 0, PCNTR_LAYER_FABRIC = 1
  integer, parameter, public :: PCNTR_COUNTER_KIND = c_int64_t

  ! btest(known, n) says whether the nth counter after it, from 0, is known.
  type, bind(c), public :: pcntr_counters_t
    integer(c_int64_t) :: known, issued_write, completed_write, issued_read, completed_read, target
    integer(c_int64_t) :: bytes_written, bytes_read, delivered_write, errors, shared, reserved(21)
  end type

  ! By the language's rules this is the very type that mpi_f08 has, so the module needs no MPI module.
  type, bind(c) :: MPI_Win
    integer(c_int) :: MPI_VAL
  end type

  public :: pcntr_start_collect, pcntr_stop_collect, pcntr_phase_begin, pcntr_phase_end
  public :: pcntr_register_window, pcntr_remove_window, MPIX_Pcntr_read, MPIX_Pcntr_get_completed_target
  public :: MPIX_Pcntr_get_issued_write, MPIX_Pcntr_get_completed_write
  public :: MPIX_Pcntr_get_issued_read, MPIX_Pcntr_get_completed_read

  interface pcntr_register_window
    module procedure register, register_f08
  end interface
  interface pcntr_remove_window
    module procedure remove, remove_f08
  end interface
  interface MPIX_Pcntr_read
    module procedure read_layer, read_layer_f08
  end interface
  interface MPIX_Pcntr_get_issued_write
    module procedure issued_write, issued_write_f08
  end interface
  interface MPIX_Pcntr_get_completed_write
    module procedure completed_write, completed_write_f08
  end interface
  interface MPIX_Pcntr_get_issued_read
    module procedure issued_read, issued_read_f08
  end interface
  interface MPIX_Pcntr_get_completed_read
    module procedure completed_read, completed_read_f08
  end interface

  interface
    integer(c_int) function c_start() bind(c, name='pcntr_start_collect')
      import
    end function
    integer(c_int) function c_stop() bind(c, name='pcntr_stop_collect')
      import
    end function
    integer(c_int) function c_phase_begin(name) bind(c, name='pcntr_phase_begin')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function c_phase_end() bind(c, name='pcntr_phase_end')
      import
    end function
    integer(c_int) function c_register(win) bind(c, name='pcntr_fortran_register_window')
      import
      integer(c_int), value :: win
    end function
    integer(c_int) function c_remove(win) bind(c, name='pcntr_fortran_remove_window')
      import
      integer(c_int), value :: win
    end function
    integer(c_int) function c_read(win, layer, counters) bind(c, name='pcntr_fortran_read')
      import
      integer(c_int), value :: win, layer
      type(pcntr_counters_t), intent(inout) :: counters
    end function
    integer(c_int) function c_target(count) bind(c, name='MPIX_Pcntr_get_completed_target')
      import
      integer(c_int64_t), intent(inout) :: count
    end function
  end interface

contains

  subroutine report(code, ierror)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: ierror
    if (present(ierror)) ierror = code
  end subroutine

  subroutine pcntr_start_collect(ierror)
    integer, intent(out), optional :: ierror
    call report(c_start(), ierror)
  end subroutine

  subroutine pcntr_stop_collect(ierror)
    integer, intent(out), optional :: ierror
    call report(c_stop(), ierror)
  end subroutine

  subroutine pcntr_phase_begin(name, ierror)
    character(*), intent(in) :: name
    integer, intent(out), optional :: ierror
    call report(c_phase_begin(trim(name)//c_null_char), ierror)
  end subroutine

  subroutine pcntr_phase_end(ierror)
    integer, intent(out), optional :: ierror
    call report(c_phase_end(), ierror)
  end subroutine

  subroutine MPIX_Pcntr_get_completed_target(count, ierror)
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call report(c_target(count), ierror)
  end subroutine

  subroutine register(win, ierror)
    integer, intent(in) :: win
    integer, intent(out), optional :: ierror
    call report(c_register(int(win, c_int)), ierror)
  end subroutine

  subroutine register_f08(win, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(out), optional :: ierror
    call report(c_register(win%MPI_VAL), ierror)
  end subroutine

  subroutine remove(win, ierror)
    integer, intent(in) :: win
    integer, intent(out), optional :: ierror
    call report(c_remove(int(win, c_int)), ierror)
  end subroutine

  subroutine remove_f08(win, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(out), optional :: ierror
    call report(c_remove(win%MPI_VAL), ierror)
  end subroutine

  subroutine read_layer(win, layer, counters, ierror)
    integer, intent(in) :: win
    integer, intent(in) :: layer
    type(pcntr_counters_t), intent(inout) :: counters
    integer, intent(out), optional :: ierror
    call report(c_read(int(win, c_int), int(layer, c_int), counters), ierror)
  end subroutine

  subroutine read_layer_f08(win, layer, counters, ierror)
    type(MPI_Win), intent(in) :: win
    integer, intent(in) :: layer
    type(pcntr_counters_t), intent(inout) :: counters
    integer, intent(out), optional :: ierror
    call read_layer(int(win%MPI_VAL), layer, counters, ierror)
  end subroutine

  ! The nth of the four counters of operations, at the call layer.
  subroutine read_one(win, n, count, ierror)
    integer, intent(in) :: win, n
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    type(pcntr_counters_t) :: counters
    integer(c_int64_t) :: counts(4)
    integer(c_int) :: code
    code = c_read(int(win, c_int), int(PCNTR_LAYER_CALL, c_int), counters)
    call report(code, ierror)
    if (code /= PCNTR_SUCCESS) return
    counts = [counters%issued_write, counters%completed_write, counters%issued_read, counters%completed_read]
    count = counts(n)
  end subroutine

  subroutine issued_write(win, count, ierror)
    integer, intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(win, 1, count, ierror)
  end subroutine

  subroutine issued_write_f08(win, count, ierror)
    type(MPI_Win), intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(int(win%MPI_VAL), 1, count, ierror)
  end subroutine

  subroutine completed_write(win, count, ierror)
    integer, intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(win, 2, count, ierror)
  end subroutine

  subroutine completed_write_f08(win, count, ierror)
    type(MPI_Win), intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(int(win%MPI_VAL), 2, count, ierror)
  end subroutine

  subroutine issued_read(win, count, ierror)
    integer, intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(win, 3, count, ierror)
  end subroutine

  subroutine issued_read_f08(win, count, ierror)
    type(MPI_Win), intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(int(win%MPI_VAL), 3, count, ierror)
  end subroutine

  subroutine completed_read(win, count, ierror)
    integer, intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(win, 4, count, ierror)
  end subroutine

  subroutine completed_read_f08(win, count, ierror)
    type(MPI_Win), intent(in) :: win
    integer(c_int64_t), intent(inout) :: count
    integer, intent(out), optional :: ierror
    call read_one(int(win%MPI_VAL), 4, count, ierror)
  end subroutine

end module
