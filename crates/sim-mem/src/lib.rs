//! GPU memory as the chip sees it: page tables and faults.
