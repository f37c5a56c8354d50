//! Compiling the kernels with NVRTC, and keeping the result on disk.

use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::{env, fs};

use cudarc::nvrtc::sys::{self, nvrtcProgram as Handle, nvrtcResult};
use sha2::{Digest, Sha256};

use super::functions::{SUCCESS, Status, call, failure, functions};
use super::libraries::{Found, Wanted};
use super::program::Program;
use crate::{Error, Result};

functions!(nvrtcResult {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
    nvrtcCompileProgram(Handle, c_int, *const *const c_char);
    nvrtcGetProgramLogSize(Handle, *mut usize);
    nvrtcGetProgramLog(Handle, *mut c_char);
    nvrtcGetCUBINSize(Handle, *mut usize);
    nvrtcGetCUBIN(Handle, *mut c_char);
    nvrtcDestroyProgram(*mut Handle);
} nvrtcGetErrorString(Status) -> *const c_char);

impl Functions {
    fn check(&self, function: &str, status: Status) -> Result {
        match status {
            SUCCESS => Ok(()),
            // SAFETY: the name is a constant string.
            _ => Err(unsafe { failure(function, status, (self.nvrtcGetErrorString)(status)) }),
        }
    }
}

pub(super) struct Compiler {
    nvrtc: Functions,
    pub found: Found,
}

impl Compiler {
    pub(super) fn open(newest: i32) -> Result<Self> {
        let wanted = Wanted { name: "nvrtc", companion: "nvrtc-builtins", package: "nvidia-cuda-nvrtc" };
        let ((nvrtc, path), mut version) = (wanted.open(newest, Functions::find)?, (0, 0));
        // SAFETY: the pointers are to locals.
        unsafe { call!(nvrtc, nvrtcVersion(&mut version.0, &mut version.1)) }?;
        Ok(Self { nvrtc, found: Found { path, version } })
    }

    /// Machine code, from the cache if it is there. Unlike PTX, a driver older than the compiler can load it.
    pub(super) fn cubin(&self, program: Program, capability: (i32, i32)) -> Result<Vec<u8>> {
        let (source, options) = (program.source(), options(capability));
        let key = Sha256::digest(format!("{:?} {options:?} {source}", self.found));
        let name: String = key[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let path = cache_folder().map(|folder| folder.join(name));
        if let Some(cubin) = path.as_deref().and_then(read_whole) {
            return Ok(cubin);
        }
        let (cubin, _) = self.compile(&source, &options)?;
        // A cache that cannot be written costs only time.
        let _ = path.map(|path| write_whole(&path, &cubin));
        Ok(cubin)
    }

    /// The machine code and the log.
    fn compile(&self, source: &str, options: &[String]) -> Result<(Vec<u8>, String)> {
        let terminated = |text: &str| CString::new(text).expect("the kernels hold no zero byte");
        let (source, options): (_, Vec<_>) = (terminated(source), options.iter().map(|o| terminated(o)).collect());
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let (nvrtc, name, mut program) = (&self.nvrtc, c"hedgerow.cu", null_mut());
        // SAFETY: the strings end in zeros and outlive the calls, each buffer has the size that NVRTC asks for, and
        // the program is destroyed once, after its last use.
        let (status, log, cubin) = unsafe {
            call!(nvrtc, nvrtcCreateProgram(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()))?;
            let status = (nvrtc.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let parts = [
                (nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog),
                (nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
            ];
            let check = |status| nvrtc.check("NVRTC", status);
            let [log, cubin] = parts.map(|(size, get)| {
                let mut len = 0;
                check(size(program, &mut len))?;
                let mut bytes = vec![0u8; len];
                if len == 0 { Ok(bytes) } else { check(get(program, bytes.as_mut_ptr().cast())).map(|()| bytes) }
            });
            (nvrtc.nvrtcDestroyProgram)(&mut program);
            (status, log, cubin)
        };
        let log = String::from_utf8_lossy(&log.unwrap_or_default()).trim_end_matches(['\0', '\n']).to_owned();
        match status {
            SUCCESS => Ok((cubin?, log)),
            _ => Err(Error::Gpu(format!("{} could not compile for it ({status}): {log}", self.found.path.display()))),
        }
    }
}

fn options((major, minor): (i32, i32)) -> Vec<String> {
    vec![format!("--gpu-architecture=sm_{major}{minor}"), "--std=c++17".into()]
}

fn cache_folder() -> Option<PathBuf> {
    env::var_os("HEDGEROW_KERNEL_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("hedgerow/kernels")))
}

/// A file ends in its own hash, since the driver would read past the end of one that was cut short.
fn read_whole(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let hash = bytes.split_off(bytes.len().checked_sub(Sha256::output_size())?);
    (hash == Sha256::digest(&bytes)[..]).then_some(bytes)
}

fn write_whole(path: &Path, cubin: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[cubin, &Sha256::digest(cubin)].concat())?;
    Ok(file.persist(path).map(drop)?)
}

#[cfg(test)]
mod tests {
    use std::io::stderr;

    use super::*;
    use crate::cuda::NEWEST_KNOWN;
    use crate::cuda::program::Tiling;

    #[test]
    fn every_kernel_compiles_for_ampere_and_hopper() {
        let compiler = match Compiler::open(NEWEST_KNOWN) {
            Ok(compiler) => compiler,
            Err(error) if env::var_os("HEDGEROW_REQUIRE_NVRTC").is_some() => panic!("{error}"),
            // Unlike `eprintln`, this is shown when the test passes.
            Err(error) => return drop(writeln!(stderr(), "skipped compiling the CUDA kernels: {error}")),
        };
        let attention = [32, 64, 128, 256].map(|dim| Program::Attention(Tiling::of(dim)));
        for (program, capability) in
            attention.into_iter().chain([Program::Rows]).flat_map(|p| [(p, (8, 0)), (p, (9, 0))])
        {
            let (source, options) =
                (program.source(), [options(capability), vec!["--ptxas-options=-v".into()]].concat());
            let (cubin, log) = compiler.compile(&source, &options).unwrap_or_else(|error| panic!("{error}"));
            println!("{program:?} {capability:?}\n{log}");
            assert!(cubin.starts_with(b"\x7fELF") && !log.contains("warning"));
            assert_eq!(log.matches("Compiling entry function").count(), source.matches("\nKERNEL ").count());
        }
        let error = compiler.compile("nonsense", &options((8, 0))).unwrap_err().to_string();
        assert!(error.contains("nonsense"), "{error}");
    }

    #[test]
    fn a_damaged_cache_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/kernels");
        write_whole(&path, &[7; 100]).unwrap();
        assert_eq!(read_whole(&path), Some(vec![7; 100]));
        for len in [131, 5] {
            fs::File::options().write(true).open(&path).unwrap().set_len(len).unwrap();
            assert_eq!(read_whole(&path), None);
        }
    }
}
