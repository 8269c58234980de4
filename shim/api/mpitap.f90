! Lets a program name its own phases. Compile this file with the program. There is nothing to link but, with
! glibc before 2.34, -ldl. Without mpitap the calls do nothing.
!
!   use mpitap
!   call mpitap_phase_begin("solve")
!   ...
!   call mpitap_phase_end()
!
! Phases belong to the calling thread, and nest: an end closes the innermost one.
module mpitap
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: mpitap_phase_begin, mpitap_phase_end

  interface
    function dlsym(handle, name) bind(c, name="dlsym")
      import :: c_char, c_funptr, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr) :: dlsym
    end function
  end interface

  abstract interface
    subroutine marker(name) bind(c)
      import :: c_ptr
      type(c_ptr), value :: name
    end subroutine
  end interface

  ! One word, so that threads which look at the same time all store the same.
  integer(c_intptr_t), parameter :: not_looked = -1
  integer(c_intptr_t), volatile, save :: cached = not_looked

contains

  ! Blanks at the name's end do not count.
  recursive subroutine mpitap_phase_begin(name)
    character(len=*), intent(in) :: name
    character(kind=c_char), target :: letters(len_trim(name) + 1)
    integer :: i
    do i = 1, len_trim(name)
      letters(i) = name(i:i)
    end do
    letters(size(letters)) = c_null_char
    call mark(c_loc(letters))
  end subroutine

  recursive subroutine mpitap_phase_end()
    call mark(c_null_ptr)
  end subroutine

  recursive subroutine mark(name)
    type(c_ptr), intent(in) :: name
    procedure(marker), pointer :: marker_of_mpitap
    integer(c_intptr_t) :: address
    address = cached
    if (address == not_looked) then
      address = transfer(dlsym(c_null_ptr, c_char_"mpitap_phase" // c_null_char), address)
      cached = address
    end if
    if (address == 0) return
    call c_f_procpointer(transfer(address, c_null_funptr), marker_of_mpitap)
    call marker_of_mpitap(name)
  end subroutine

end module
