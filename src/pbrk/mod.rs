//! Patched breakpoints, and the hardware breakpoint and watchpoint.
