//! NVRTC's C interface.
//!
//! cudarc binds it too, but to whichever library the system's loader finds first, which need not be the one we found.

use std::error::Error as _;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use super::Compiled;
use super::platform::HOST;
use crate::compiler::headers::HEADERS;
use crate::{Error, ErrorKind, Result};

type Program = *mut c_void;
type Strings = *const *const c_char;
/// `nvrtcResult`, in which 0 is success.
type Status = c_int;

pub(super) struct Library {
    /// Its version and place, for messages.
    pub(super) description: String,
    /// Major and minor.
    pub(super) version: (c_int, c_int),
    /// The compute capabilities that it compiles for, as in `sm_90`.
    pub(super) compute_capabilities: Vec<u32>,
    /// Whether the library of its built-in headers lay beside it, and is open.
    pub(super) has_builtins: bool,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    explain: unsafe extern "C" fn(Status) -> *const c_char,
    log: Output,
    ptx: Output,
    cubin: Output,
    /// What keeps the functions above loaded.
    _libraries: (libloading::Library, Option<libloading::Library>),
}

/// The pair of functions that read one of a program's outputs.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> Status,
    copy: unsafe extern "C" fn(Program, *mut u8) -> Status,
}

impl Library {
    pub(super) fn open(path: &Path) -> Result<Self> {
        // SAFETY: the file is named as NVRTC is, in a place that the user installs software to.
        unsafe { Self::bind(path) }.map_err(|error| {
            let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            let message = format!("{} does not load as NVRTC ({reason}); install it again", path.display());
            Error::new(ErrorKind::NoCompiler, message)
        })
    }

    /// # Safety
    ///
    /// If the library has NVRTC's symbols, it must be NVRTC.
    unsafe fn bind(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: each type is the one that nvrtc.h declares.
        unsafe {
            let library = libloading::Library::new(path)?;
            let (mut major, mut minor) = (0, 0);
            library.get::<unsafe extern "C" fn(&mut c_int, &mut c_int) -> Status>("nvrtcVersion")?(
                &mut major, &mut minor,
            );
            // NVRTC opens this by its bare name, which outside the loader's path works only if it is open already.
            let real_path = path.canonicalize().unwrap_or_else(|_| path.into());
            let builtins = real_path.with_file_name(HOST.builtins(major, minor));
            let builtins = libloading::Library::new(&builtins).ok();
            let mut count = 0;
            library.get::<unsafe extern "C" fn(&mut c_int) -> Status>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut compute_capabilities = vec![0; count as usize];
            library.get::<unsafe extern "C" fn(*mut u32) -> Status>("nvrtcGetSupportedArchs")?(
                compute_capabilities.as_mut_ptr(),
            );
            let output = |name: &str| {
                Ok::<_, libloading::Error>(Output {
                    size: *library.get(format!("{name}Size"))?,
                    copy: *library.get(name)?,
                })
            };
            Ok(Self {
                description: format!("NVRTC {major}.{minor} at {}", path.display()),
                version: (major, minor),
                compute_capabilities,
                has_builtins: builtins.is_some(),
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                explain: *library.get("nvrtcGetErrorString")?,
                log: output("nvrtcGetProgramLog")?,
                ptx: output("nvrtcGetPTX")?,
                cubin: output("nvrtcGetCUBIN")?,
                _libraries: (library, builtins),
            })
        }
    }

    pub(super) fn compile(&self, name: &str, text: &str, options: &[String]) -> Result<Compiled> {
        let failure = |status: Status, log: &str| {
            // SAFETY: NVRTC has a static string for every status.
            let reason = unsafe { CStr::from_ptr((self.explain)(status)) }.to_string_lossy();
            let (compiler, options) = (&self.description, options.join(" "));
            let message = format!("{name} does not compile ({reason}; {compiler}, with {options}):\n{}", log.trim());
            Error::new(ErrorKind::Compile, message)
        };
        let source = CStrings::new(name, [text, &format!("{name}.cu")])?;
        let header_names = CStrings::new(name, HEADERS.iter().map(|(name, _)| *name))?;
        let headers = CStrings::new(name, HEADERS.iter().map(|(_, text)| *text))?;
        let arguments = CStrings::new(name, options.iter().map(String::as_str))?;

        let mut program = null_mut();
        // SAFETY: the strings are terminated and outlive the program, which is destroyed once, after its last use.
        unsafe {
            let (text, file) = (source.pointers[0], source.pointers[1]);
            let status = (self.create)(&mut program, text, file, headers.len(), headers.array(), header_names.array());
            if status != 0 {
                return Err(failure(status, ""));
            }
            let status = (self.compile)(program, arguments.len(), arguments.array());
            let log = self.log.read(program).map_or(String::new(), into_text);
            let outputs = match status {
                0 => self.cubin.read(program).and_then(|cubin| Ok((cubin, self.ptx.read(program)?))),
                _ => Err(status),
            };
            (self.destroy)(&mut program);
            let (cubin, ptx) = outputs.map_err(|status| failure(status, &log))?;
            Ok(Compiled { cubin, ptx: into_text(ptx), log })
        }
    }
}

impl Output {
    /// # Safety
    ///
    /// `program` must be live.
    unsafe fn read(&self, program: Program) -> Result<Vec<u8>, Status> {
        let succeeded = |status| if status == 0 { Ok(()) } else { Err(status) };
        let mut size = 0;
        // SAFETY: the pointer is to a live integer.
        succeeded(unsafe { (self.size)(program, &mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: there is room for the size just reported.
        succeeded(unsafe { (self.copy)(program, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }
}

fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_string()
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new<'a>(kernel: &str, texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let owned: Vec<_> = texts.into_iter().map(CString::new).collect::<Result<_, _>>().map_err(|error| {
            let message = format!("the source of {kernel} has a NUL character at byte {}", error.nul_position());
            Error::new(ErrorKind::Compile, message)
        })?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn len(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn array(&self) -> Strings {
        self.pointers.as_ptr()
    }
}
