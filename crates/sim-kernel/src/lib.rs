//! The kernel's side of the amdgpu ioctls: objects, scheduler and reset.
