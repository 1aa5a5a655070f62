//! The amdgpu ioctl ABI, and the seam between a driver and a kernel.
