//! What issuing work needs: the kernels, cuBLAS and scratch memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CStr;
use std::sync::Arc;

use bytemuck::cast_slice;

use super::blas::Blas;
use super::compiler::Compiler;
use super::driver::{Buffer, Context};
use super::memory::{Format, Matrix, int};
use super::module::{Argument, Module};
use super::program::Program;
use super::store::PendingStores;
use crate::Result;

/// Holds no result from one operation to the next, except for stores that are still pending.
pub(super) struct Queue {
    pub context: Arc<Context>,
    pub blas: Blas,
    pub pending: PendingStores,
    /// Free for any operation, which must be done with them when it returns.
    pub scratch: [Matrix; 2],
    /// Uploads are written here first. Fresh pages would cost more than the copy.
    pub staging: Vec<f32>,
    compiler: Compiler,
    modules: HashMap<Program, Module>,
    tables: Buffer,
}

impl Queue {
    pub(super) fn new(context: Arc<Context>, compiler: Compiler, blas: Blas) -> Result<Self> {
        let ((pending, scratch, staging, modules), tables) = (Default::default(), Buffer::new(&context, 0)?);
        Ok(Self { context, blas, pending, scratch, staging, compiler, modules, tables })
    }

    /// Compiles the program on first use.
    pub(super) fn module(&mut self, program: Program) -> Result<&mut Module> {
        Ok(match self.modules.entry(program) {
            Entry::Occupied(module) => module.into_mut(),
            Entry::Vacant(place) => {
                let cubin = self.compiler.cubin(program, self.context.gpu.capability)?;
                // SAFETY: it comes from NVRTC, or from a file whose hash was checked.
                place.insert(unsafe { Module::load(&self.context, &cubin, program.threads()) }?)
            }
        })
    }

    /// Launches a kernel of [`Program::Rows`].
    ///
    /// # Safety
    /// As for [`Module::launch`].
    pub(super) unsafe fn by_row(
        &mut self,
        name: &'static CStr,
        grid: [usize; 2],
        arguments: &[&dyn Argument],
    ) -> Result {
        let shared = Program::Rows.threads() / 32 * size_of::<u64>();
        // SAFETY: by the caller's promise.
        unsafe { self.module(Program::Rows)?.launch(name, [grid[0], grid[1], 1], shared, arguments) }
    }

    /// The address of scratch for `rows` by `cols` numbers.
    pub(super) fn room(&mut self, scratch: usize, rows: usize, cols: usize) -> Result<u64> {
        self.scratch[scratch].reshape(&self.context, rows, cols, Format::F32)?;
        Ok(self.scratch[scratch].cells().address)
    }

    /// Sends an operation's small tables in one copy. Their addresses hold for launches until the next call.
    pub(super) fn send<const N: usize>(&mut self, tables: [&[u8]; N]) -> Result<[u64; N]> {
        let mut bytes = Vec::new();
        let offsets = tables.map(|table| {
            let offset = bytes.len().next_multiple_of(16);
            bytes.resize(offset, 0);
            bytes.extend_from_slice(table);
            offset as u64
        });
        if self.tables.bytes < bytes.len() {
            self.tables = Buffer::new(&self.context, bytes.len())?;
        }
        self.tables.write(0, &bytes)?;
        Ok(offsets.map(|offset| self.tables.address + offset))
    }

    pub(super) fn send_indices(&mut self, indices: impl Iterator<Item = usize>, limit: usize) -> Result<u64> {
        let indices: Vec<i32> = indices.inspect(|index| assert!(*index < limit)).map(int).collect();
        Ok(self.send([cast_slice(&indices)])?[0])
    }
}
