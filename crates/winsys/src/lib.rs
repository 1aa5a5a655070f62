//! Buffers, GPU addresses, submission and sync objects.
