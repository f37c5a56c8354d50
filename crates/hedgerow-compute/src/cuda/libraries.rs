//! Finding NVRTC and cuBLAS, which are often where the system's loader does not look.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::{Error, Result};

/// Names folders to look in before any other.
const FOLDERS: &str = "HEDGEROW_CUDA_LIBS";
/// The first major version of CUDA that is supported.
pub(super) const OLDEST: i32 = 12;

/// A library that was loaded.
#[derive(Clone, Debug)]
pub struct Found {
    /// Its file, or only a name if the system's loader found it.
    pub path: PathBuf,
    /// Major and minor.
    pub version: (i32, i32),
}

/// One of NVIDIA's libraries.
pub(super) struct Wanted {
    pub name: &'static str,
    /// What the library loads by name, which fails outside the loader's own folders unless it is loaded already.
    pub companion: &'static str,
    pub package: &'static str,
}

impl Wanted {
    /// Opens the newest version that a driver for CUDA `newest` can run.
    pub(super) fn open<T>(
        &self,
        newest: i32,
        functions: impl Fn(&'static Library) -> std::result::Result<T, libloading::Error>,
    ) -> Result<(T, PathBuf)> {
        let mut fault = String::new();
        for folder in folders() {
            for major in (OLDEST..=newest).rev() {
                let path = folder.join(format!("lib{}.so.{major}", self.name));
                let companion = format!("lib{}.so.{major}", self.companion);
                if path.is_absolute() && !path.exists() {
                    continue;
                }
                // Whatever keeps a companion from loading will also be reported by the library that needs it.
                entries(&folder, &companion).iter().for_each(|companion| drop(load(companion)));
                match load(&path).and_then(&functions) {
                    Ok(functions) => return Ok((functions, path)),
                    Err(error) if path.is_absolute() => fault = format!(" ({})", cause(&error)),
                    Err(_) => {}
                }
            }
        }
        let (name, package) = (self.name, self.package);
        let version = if newest == OLDEST { "-cu12".into() } else { format!("=={newest}.*") };
        Err(Error::Gpu(format!(
            "no usable lib{name} was found{fault}; run pip install '{package}{version}', or set {FOLDERS} to its folder"
        )))
    }
}

/// The loader's own words.
pub(super) fn cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}

pub(super) fn load(path: &Path) -> std::result::Result<&'static Library, libloading::Error> {
    // SAFETY: NVIDIA's libraries ask nothing of the process that loads them. Unloading them is what is unsafe.
    Ok(Box::leak(Box::new(unsafe { Library::new(path) }?)))
}

/// The user's folders, the system's loader (the empty path), toolkits, and then pip's packages.
fn folders() -> Vec<PathBuf> {
    let listed = |name| env::var_os(name).map_or(Vec::new(), |list| env::split_paths(&list).collect());
    let given = listed(FOLDERS).into_iter().filter_map(|folder| std::path::absolute(folder).ok());
    let toolkits = listed("CUDA_HOME").into_iter().chain(["/usr/local/cuda".into()]).map(|root| root.join("lib64"));

    // In a virtual environment only the first argument tells where Python was started from.
    let programs = [env::args_os().next().map(PathBuf::from), env::current_exe().ok()].into_iter().flatten();
    let bins = programs.filter_map(|program| Some(program.parent()?.to_owned())).chain(listed("PATH"));
    let prefixes = listed("VIRTUAL_ENV").into_iter().chain(listed("CONDA_PREFIX"));
    let prefixes = prefixes.chain(bins.filter_map(|bin| Some(bin.parent()?.to_owned())));
    let installed = prefixes.chain(dirs::home_dir().map(|home| home.join(".local"))).flat_map(|prefix| {
        let pythons = entries(&prefix.join("lib"), "python3");
        let sites = pythons.iter().flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
        let packages = sites.flat_map(|site| entries(&site.join("nvidia"), "cu"));
        packages.chain([prefix]).map(|package| package.join("lib")).collect::<Vec<_>>()
    });
    // Code is never loaded from wherever the command happens to be run.
    given.chain([PathBuf::new()]).chain(toolkits.chain(installed).filter(|folder| folder.is_absolute())).collect()
}

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<PathBuf> = named.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_is_an_error_that_says_what_to_install() {
        let wanted = Wanted { name: "absent", companion: "absent-too", package: "nvidia-absent" };
        for (newest, advice) in [(12, "pip install 'nvidia-absent-cu12'"), (13, "pip install 'nvidia-absent==13.*'")] {
            let message = wanted.open(newest, |_| Ok(())).unwrap_err().to_string();
            assert!(message.contains("libabsent") && message.contains(advice), "{message}");
        }
    }
}
