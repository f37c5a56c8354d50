//! Matrix products, by cuBLAS.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use cudarc::cublas::sys::{
    self, cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cublasMath_t, cublasOperation_t, cublasStatus_t,
    cudaDataType, libraryPropertyType,
};

use super::driver::Context;
use super::functions::{SUCCESS, Status, call, failure, functions};
use super::libraries::{Found, Wanted};
use super::memory::Cells;
use crate::{Error, Result};

const ALLOC_FAILED: Status = cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as Status;

functions!(cublasStatus_t {
    cublasGetProperty(libraryPropertyType, *mut c_int);
    cublasCreate_v2(*mut cublasHandle_t);
    cublasDestroy_v2(cublasHandle_t);
    cublasSetMathMode(cublasHandle_t, cublasMath_t);
    cublasGemmEx(
        cublasHandle_t, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int,
        *const c_void, *const c_void, cudaDataType, c_int, *const c_void, cudaDataType, c_int,
        *const c_void, *mut c_void, cudaDataType, c_int, cublasComputeType_t, cublasGemmAlgo_t
    );
} cublasGetStatusName(Status) -> *const c_char);

impl Functions {
    fn check(&self, function: &str, status: Status) -> Result {
        match status {
            SUCCESS => Ok(()),
            ALLOC_FAILED => Err(Error::Gpu(format!("it is out of memory ({function})"))),
            // SAFETY: the name is a constant string.
            _ => Err(unsafe { failure(function, status, (self.cublasGetStatusName)(status)) }),
        }
    }
}

/// The library, before it is tied to a device.
pub(super) struct Cublas {
    functions: Functions,
    pub found: Found,
}

impl Cublas {
    pub(super) fn open(newest: i32) -> Result<Self> {
        let wanted = Wanted { name: "cublas", companion: "cublasLt", package: "nvidia-cublas" };
        let ((functions, path), mut version) = (wanted.open(newest, Functions::find)?, (0, 0));
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(functions, cublasGetProperty(libraryPropertyType::MAJOR_VERSION, &mut version.0))?;
            call!(functions, cublasGetProperty(libraryPropertyType::MINOR_VERSION, &mut version.1))?;
        }
        Ok(Self { functions, found: Found { path, version } })
    }
}

pub(super) struct Blas {
    functions: Functions,
    handle: cublasHandle_t,
    context: Arc<Context>,
}

// SAFETY: a handle may pass between threads that have its context current.
unsafe impl Send for Blas {}

impl Blas {
    pub(super) fn new(Cublas { functions, .. }: Cublas, context: &Arc<Context>) -> Result<Self> {
        let mut handle = null_mut();
        context.bind()?;
        // SAFETY: the context is current, and the pointer is to a local.
        unsafe { call!(functions, cublasCreate_v2(&mut handle)) }?;
        let blas = Self { functions, handle, context: context.clone() };
        // Otherwise partial sums for a bf16 result may be added in bf16.
        let mode = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the handle was just made.
        unsafe { call!(functions, cublasSetMathMode(handle, mode)) }.map(|()| blas)
    }

    /// `out = x weightsᵀ`, or if `back` then `x weights`; added to `out` if `add`.
    ///
    /// # Safety
    /// Each of the three must describe live memory, and `out` may not overlap the others.
    pub(super) unsafe fn multiply(&mut self, x: Cells, weights: Cells, back: bool, out: Cells, add: bool) -> Result {
        use cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
        let (inputs, outputs) = if back { (weights.rows, weights.cols) } else { (weights.cols, weights.rows) };
        assert_eq!((x.cols, out.cols, out.rows, x.narrow, weights.narrow), (inputs, outputs, x.rows, 1, 1));
        if x.rows == 0 {
            return Ok(());
        }
        let kind = |cells: Cells| if cells.narrow == 1 { cudaDataType::CUDA_R_16BF } else { cudaDataType::CUDA_R_32F };
        let (one, kept) = (1f32, f32::from(add));
        // cuBLAS is column-major, so it sees each matrix transposed, and computes outᵀ = weights xᵀ.
        // SAFETY: by the caller's promise and the assertion. The factors are read before it returns.
        self.functions.check("cublasGemmEx", unsafe {
            (self.functions.cublasGemmEx)(
                self.handle,
                if back { CUBLAS_OP_N } else { CUBLAS_OP_T },
                CUBLAS_OP_N,
                outputs,
                x.rows,
                inputs,
                from_ref(&one).cast(),
                weights.address as *const c_void,
                kind(weights),
                weights.cols,
                x.address as *const c_void,
                kind(x),
                x.cols,
                from_ref(&kept).cast(),
                out.address as *mut c_void,
                kind(out),
                out.cols,
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        })
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: the handle is live, and is not used again.
            unsafe { (self.functions.cublasDestroy_v2)(self.handle) };
        }
    }
}
