//! The timing of tile-to-tile exchange, shared by the simulator and the debugger.
