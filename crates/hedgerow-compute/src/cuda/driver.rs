//! The driver: devices and their memory. All work goes to the default stream, so it happens in the order issued.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute as Attribute, CUdeviceptr, CUfunction, CUfunction_attribute,
    CUmemPool_attribute, CUmemoryPool, CUmodule, CUresult, CUstream,
};

use super::functions::{SUCCESS, Status, call, failure, functions};
use super::libraries::{OLDEST, cause, load};
use crate::{Error, Result};

/// The name without a version may be a toolkit's stub, even where a driver is installed.
const LIBRARY: &str = "libcuda.so.1";
pub(super) const STREAM: CUstream = null_mut();

const OUT_OF_MEMORY: Status = CUresult::CUDA_ERROR_OUT_OF_MEMORY as Status;
const NO_DEVICE: Status = CUresult::CUDA_ERROR_NO_DEVICE as Status;
const STUB_LIBRARY: Status = CUresult::CUDA_ERROR_STUB_LIBRARY as Status;

functions!(CUresult {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceGetAttribute(*mut c_int, Attribute, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxSetCurrent(CUcontext);
    cuStreamSynchronize(CUstream);
    cuDeviceGetDefaultMemPool(*mut CUmemoryPool, CUdevice);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
    cuMemPoolTrimTo(CUmemoryPool, usize);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoH_v2(*mut c_void, CUdeviceptr, usize);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void
    );
} cuGetErrorName(Status, *mut *const c_char) -> Status);

impl Functions {
    pub(super) fn check(&self, function: &str, status: Status) -> Result {
        match status {
            SUCCESS => Ok(()),
            OUT_OF_MEMORY => Err(Error::Gpu(format!("it is out of memory ({function})"))),
            // SAFETY: the pointer is to a local, which ends up null or at a constant string.
            _ => unsafe {
                let mut name = null();
                (self.cuGetErrorName)(status, &mut name);
                Err(failure(function, status, name))
            },
        }
    }
}

/// A GPU, as the driver describes it.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The product's name.
    pub name: String,
    /// The compute capability, major and minor.
    pub capability: (i32, i32),
    /// All of its memory, in bytes.
    pub memory: usize,
    pub(super) processors: usize,
    pools: bool,
    handle: CUdevice,
}

/// NVIDIA's driver: loaded, started and new enough.
pub struct Driver {
    /// The newest CUDA that it runs, major and minor.
    pub version: (i32, i32),
    functions: Functions,
}

impl Driver {
    /// Starts the driver. The error is [`Error::NoGpu`] if the machine has no driver or no device.
    pub fn start() -> Result<Self> {
        let library = load(Path::new(LIBRARY)).map_err(|_| Error::NoGpu("NVIDIA's driver is not installed"))?;
        let functions = Functions::find(library)
            .map_err(|error| Error::Gpu(format!("its driver is older than CUDA {OLDEST} ({})", cause(&error))))?;
        // SAFETY: this may be called at any time.
        match unsafe { (functions.cuInit)(0) } {
            NO_DEVICE => return Err(Error::NoGpu("NVIDIA's driver shows no device")),
            STUB_LIBRARY => return Err(Error::NoGpu("only a stub of NVIDIA's driver is here")),
            status => functions.check("cuInit", status)?,
        }
        let mut number = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(functions, cuDriverGetVersion(&mut number)) }?;
        match (number / 1000, number % 1000 / 10) {
            version @ (OLDEST.., _) => Ok(Self { version, functions }),
            (major, minor) => Err(Error::Gpu(format!("its driver runs CUDA {major}.{minor}, and {OLDEST} is needed"))),
        }
    }

    /// The devices that `CUDA_VISIBLE_DEVICES` leaves.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        let mut count = 0;
        // SAFETY: the driver is started, and the pointer is to a local.
        unsafe { call!(self.functions, cuDeviceGetCount(&mut count)) }?;
        (0..count).map(|ordinal| self.gpu(ordinal)).collect()
    }

    fn gpu(&self, ordinal: i32) -> Result<Gpu> {
        let (mut handle, mut name, mut memory) = (0, [0u8; 256], 0);
        // SAFETY: the driver is started, the pointers are to locals, and the name's length is given.
        unsafe {
            call!(self.functions, cuDeviceGet(&mut handle, ordinal))?;
            call!(self.functions, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, handle))?;
            call!(self.functions, cuDeviceTotalMem_v2(&mut memory, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { call!(self.functions, cuDeviceGetAttribute(&mut value, which, handle)) }.map(|()| value)
        };
        Ok(Gpu {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            capability: (
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            memory,
            processors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            pools: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            handle,
        })
    }
}

/// A GPU's primary context, which other libraries in the process share.
pub(super) struct Context {
    pub driver: Functions,
    pub gpu: Gpu,
    handle: CUcontext,
    pool: CUmemoryPool,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: the driver locks them itself.
unsafe impl Sync for Context {}

impl Context {
    pub(super) fn new(driver: &Driver, gpu: Gpu) -> Result<Arc<Self>> {
        if !gpu.pools {
            return Err(Error::Gpu(format!("the driver has no memory pools for {}", gpu.name)));
        }
        let (driver, mut handle, mut pool, mut everything) = (driver.functions, null_mut(), null_mut(), u64::MAX);
        // SAFETY: the device is the driver's, the pointers are to locals, and the threshold is a 64-bit number.
        unsafe {
            call!(driver, cuDevicePrimaryCtxRetain(&mut handle, gpu.handle))?;
            call!(driver, cuCtxSetCurrent(handle))?;
            call!(driver, cuDeviceGetDefaultMemPool(&mut pool, gpu.handle))?;
            // Or the pool would hand freed memory back to the system at the end of every pass.
            let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            call!(driver, cuMemPoolSetAttribute(pool, threshold, (&raw mut everything).cast()))?;
        }
        Ok(Arc::new(Self { driver, gpu, handle, pool }))
    }

    /// Every thread must do this before it calls the driver or cuBLAS.
    pub(super) fn bind(&self) -> Result {
        // SAFETY: the context is retained.
        unsafe { call!(self.driver, cuCtxSetCurrent(self.handle)) }
    }

    /// Waits for all work, returns the pool's spare memory, and tells how many bytes are then free.
    pub(super) fn settle(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        self.bind()?;
        // SAFETY: the context is current, and the pointers are to locals.
        unsafe {
            call!(self.driver, cuStreamSynchronize(STREAM))?;
            call!(self.driver, cuMemPoolTrimTo(self.pool, 0))?;
            call!(self.driver, cuMemGetInfo_v2(&mut free, &mut total))?;
        }
        Ok(free)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = self.settle();
        // SAFETY: this undoes one retain, and all that used the context held it alive.
        unsafe { (self.driver.cuDevicePrimaryCtxRelease_v2)(self.gpu.handle) };
    }
}

/// Device memory. It is taken and given back in the stream's order, so neither waits and queued work stays valid.
pub(super) struct Buffer {
    context: Arc<Context>,
    pub address: u64,
    pub bytes: usize,
}

impl Buffer {
    pub(super) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (mut address, bytes) = (0, bytes.max(1));
        // The pool is named, since another library in the process may have made a different one current.
        // SAFETY: the pool is the device's own, and the pointer is to a local.
        match unsafe { (context.driver.cuMemAllocFromPoolAsync)(&mut address, bytes, context.pool, STREAM) } {
            OUT_OF_MEMORY => return Err(Error::GpuOutOfMemory { bytes }),
            status => context.driver.check("cuMemAllocFromPoolAsync", status)?,
        }
        Ok(Self { context: context.clone(), address, bytes })
    }

    pub(super) fn holding<T: NoUninit>(context: &Arc<Context>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(context, size_of_val(values))?;
        buffer.write(0, values).map(|()| buffer)
    }

    pub(super) fn write<T: NoUninit>(&self, offset: usize, values: &[T]) -> Result {
        let (to, bytes) = (self.address + offset as u64, size_of_val(values));
        assert!(offset + bytes <= self.bytes);
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: in bounds by the assertion. The driver has copied pageable memory by the time that it returns.
        unsafe { call!(self.context.driver, cuMemcpyHtoDAsync_v2(to, values.as_ptr().cast(), bytes, STREAM)) }
    }

    pub(super) fn clear(&self, bytes: usize) -> Result {
        assert!(bytes <= self.bytes);
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: in bounds by the assertion.
        unsafe { call!(self.context.driver, cuMemsetD8Async(self.address, 0, bytes, STREAM)) }
    }

    /// Waits for the stream, so this is where a kernel's fault comes to light.
    pub(super) fn read<T: Pod>(&self, count: usize) -> Result<Vec<T>> {
        let (mut values, bytes) = (vec![T::zeroed(); count], count * size_of::<T>());
        assert!(bytes <= self.bytes);
        if bytes > 0 {
            // SAFETY: both sides hold `bytes`, any bits are a `T`, and the copy is over on return.
            unsafe { call!(self.context.driver, cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), self.address, bytes)) }?;
        }
        Ok(values)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: the memory is this buffer's, and work already queued runs first.
            unsafe { (self.context.driver.cuMemFreeAsync)(self.address, STREAM) };
        }
    }
}
