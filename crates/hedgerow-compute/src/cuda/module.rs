//! Loading compiled kernels, and launching them.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use bytemuck::NoUninit;
use cudarc::driver::sys;

use super::driver::{Context, STREAM};
use super::functions::call;
use crate::Result;

/// Plain data that a kernel can take.
pub(super) trait Argument {}
impl<T: NoUninit> Argument for T {}

/// Kernels that were compiled together.
pub(super) struct Module {
    context: Arc<Context>,
    handle: sys::CUmodule,
    threads: u32,
    functions: HashMap<&'static CStr, sys::CUfunction>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}

impl Module {
    /// # Safety
    /// `cubin` must be whole, as NVRTC gave it: the driver is not told its length.
    pub(super) unsafe fn load(context: &Arc<Context>, cubin: &[u8], threads: usize) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: by the caller's promise.
        unsafe { call!(context.driver, cuModuleLoadData(&mut handle, cubin.as_ptr().cast())) }?;
        Ok(Self { context: context.clone(), handle, threads: threads as u32, functions: HashMap::new() })
    }

    /// Queues a kernel, which must be given the same `shared` bytes every time. An empty grid does nothing.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's, and it must stay within the memory that they name.
    pub(super) unsafe fn launch(
        &mut self,
        name: &'static CStr,
        grid: [usize; 3],
        shared: usize,
        arguments: &[&dyn Argument],
    ) -> Result {
        if grid.contains(&0) {
            return Ok(());
        }
        let function = self.function(name, shared)?;
        let [x, y, z] = grid.map(|blocks| u32::try_from(blocks).unwrap_or(u32::MAX));
        let mut pointers: Vec<*mut c_void> = arguments.iter().map(|value| from_ref(*value).cast_mut().cast()).collect();
        let (driver, threads, shared, pointers) =
            (&self.context.driver, self.threads, shared as u32, pointers.as_mut_ptr());
        // SAFETY: by the caller's promise. The driver copies the arguments before it returns.
        unsafe { call!(driver, cuLaunchKernel(function, x, y, z, threads, 1, 1, shared, STREAM, pointers, null_mut())) }
    }

    fn function(&mut self, name: &'static CStr, shared: usize) -> Result<sys::CUfunction> {
        if let Some(function) = self.functions.get(name) {
            return Ok(*function);
        }
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the name ends in a zero.
        unsafe {
            call!(self.context.driver, cuModuleGetFunction(&mut function, self.handle, name.as_ptr()))?;
            // More than 48 KiB must be asked for.
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(self.context.driver, cuFuncSetAttribute(function, limit, shared as i32))?;
        }
        self.functions.insert(name, function);
        Ok(function)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.context.settle().is_ok() {
            // SAFETY: none of its kernels is still running, and its functions go with it.
            unsafe { (self.context.driver.cuModuleUnload)(self.handle) };
        }
    }
}
