//! Calling NVIDIA's libraries. cudarc supplies only types: its own calls panic on a missing symbol, and return enums
//! that lack the statuses of later versions, which would be undefined behaviour.

use std::ffi::{CStr, c_char, c_uint};

use crate::Error;

pub(super) type Status = c_uint;
/// In all three libraries.
pub(super) const SUCCESS: Status = 0;

/// Declares a table of a library's functions, and then the one that names a status. The compiler checks the former
/// against cudarc's bindings, which were generated from NVIDIA's headers.
macro_rules! functions {
    ($status:ty { $($name:ident($($argument:ty),*);)* } $namer:ident($($given:ty),*) -> $named:ty) => {
        #[derive(Clone, Copy)]
        #[expect(non_snake_case, reason = "the library's own names")]
        pub(super) struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
            $namer: unsafe extern "C" fn($($given),*) -> $named,
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> std::result::Result<Self, libloading::Error> {
                $(let _: unsafe fn($($argument),*) -> $status = sys::$name;)*
                // SAFETY: each type is that of NVIDIA's header, and the library is never unloaded.
                Ok(unsafe {
                    Self { $($name: *library.get(stringify!($name))?,)* $namer: *library.get(stringify!($namer))? }
                })
            }
        }
    };
}
pub(super) use functions;

/// Calls a function of a table, whose `check` makes an error of the status.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),*)) => {
        $table.check(stringify!($function), ($table.$function)($($argument),*))
    };
}
pub(super) use call;

/// # Safety
/// `name` must be null or end in a zero.
pub(super) unsafe fn failure(function: &str, status: Status, name: *const c_char) -> Error {
    // SAFETY: by the caller's promise.
    let name = if name.is_null() { c"an unknown status" } else { unsafe { CStr::from_ptr(name) } };
    Error::Gpu(format!("{function} gave {} ({status})", name.to_string_lossy()))
}
