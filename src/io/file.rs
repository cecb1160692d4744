//! Files and streams: their compression, and replacing a file safely.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::iter::successors;
use std::path::{Path, PathBuf, is_separator};

use bzip2::read::MultiBzDecoder;
use bzip2::write::BzEncoder;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use liblzma::read::XzDecoder;
use liblzma::write::XzEncoder;
use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};

/// The most numbers in a file that is written, or read from a stream of unknown length.
pub const MAX_NUMBERS: usize = 1 << 27;

/// Higher levels are several times slower on tables of numbers, and gain little.
const COMPRESSION_LEVEL: u32 = 3;
/// Linux follows as many symbolic links.
const MAX_LINKS: usize = 40;

pub enum Compression {
    Gzip,
    Xz,
    Bzip2,
}

/// A name's suffixes in lower case, less a last one that stands for a compression.
pub fn suffixes(path: &Path) -> (Vec<String>, Option<Compression>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut suffixes: Vec<String> = name.split('.').skip(1).map(String::from).collect();
    let compression = match suffixes.last().map(String::as_str) {
        Some("gz") => Compression::Gzip,
        Some("xz") => Compression::Xz,
        Some("bz2") => Compression::Bzip2,
        _ => return (suffixes, None),
    };
    suffixes.pop();
    (suffixes, Some(compression))
}

/// `-` stands for standard input or output.
fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether the path leads to one of the process's open descriptors, as `/dev/stdin` does.
fn is_descriptor(path: &Path) -> bool {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let mut links = successors(Some(path.to_owned()), follow).take(MAX_LINKS);
    links.any(|link| {
        link.parent().and_then(|folder| folder.canonicalize().ok()).is_some_and(|folder| {
            folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"))
        })
    })
}

/// Whether the path names a way to reach some text, not a file that holds it.
pub fn is_stream(path: &Path) -> bool {
    let is_special = || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    is_standard(path) || is_special() || is_descriptor(path)
}

/// What errors call an input.
pub fn shown_input(path: &Path) -> &Path {
    if is_standard(path) { Path::new("standard input") } else { path }
}

/// The operating system's errors do not say which file they are about.
pub fn name_error(path: &Path, error: io::Error) -> Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}

/// A file's text, with its length in bytes if that is known.
pub fn open(path: &Path) -> io::Result<(Box<dyn Read>, Option<u64>)> {
    if is_standard(path) {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(path)?;
    Ok(match suffixes(path).1 {
        Some(Compression::Gzip) => (Box::new(MultiGzDecoder::new(file)), None),
        Some(Compression::Xz) => (Box::new(XzDecoder::new_multi_decoder(file)), None),
        Some(Compression::Bzip2) => (Box::new(MultiBzDecoder::new(file)), None),
        None => {
            let metadata = file.metadata()?;
            (Box::new(file), metadata.is_file().then_some(metadata.len()))
        }
    })
}

/// Where a format writes its text.
pub type Output<'a> = BufWriter<&'a mut dyn Write>;

/// How text gets to a path.
enum Destination {
    /// Standard output or error, by any name. Opening it again would lose its place in a file.
    Standard(Box<dyn Write>),
    /// A device, a pipe or an open descriptor, which must be neither emptied nor renamed over.
    Stream,
    /// A new file, which takes the place of the one at the path once it is complete.
    Draft(NamedTempFile, PathBuf),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        if is_standard(path) {
            return Ok(Self::Standard(Box::new(io::stdout())));
        }
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let names_folder = path.to_string_lossy().ends_with(is_separator);
                let names_file = path.file_name().is_some() && !names_folder;
                return if names_file { Self::draft(path.into(), None) } else { Err(error) };
            }
            old => old?,
        };
        if let Some(stream) = standard_stream_to(&old) {
            Ok(Self::Standard(stream))
        } else if is_stream(path) {
            Ok(Self::Stream)
        } else {
            // Renaming would replace a file that is protected from writing.
            File::options().append(true).open(path)?;
            Self::draft(path.canonicalize()?, Some(old))
        }
    }

    fn draft(path: PathBuf, old: Option<Metadata>) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(&path);
        let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        old.map_or(Ok(()), |old| draft.as_file().set_permissions(old.permissions()))?;
        Ok(Self::Draft(draft, path))
    }
}

#[cfg(unix)]
fn standard_stream_to(file: &Metadata) -> Option<Box<dyn Write>> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned());
    let identity = |file: &Metadata| (file.dev(), file.ino());
    let is_same = |stream: &File| stream.metadata().is_ok_and(|to| identity(&to) == identity(file));
    Some(Box::new(streams.into_iter().flatten().map(File::from).find(is_same)?))
}

#[cfg(not(unix))]
fn standard_stream_to(_file: &Metadata) -> Option<Box<dyn Write>> {
    None
}

/// Fails now if [`replace`] would be refused the path later. Changes nothing.
#[cfg(feature = "python")]
pub fn check_writable(path: &Path) -> Result<()> {
    Destination::of(path).map(drop).map_err(|error| name_error(path, error))
}

/// Writes a file, which takes the place of any old one only once it is complete.
pub fn replace(path: &Path, print: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
    let write = |sink: &mut dyn Write| compress(sink, suffixes(path).1, print);
    let written = Destination::of(path).and_then(|destination| match destination {
        Destination::Standard(mut stream) => write(&mut stream),
        Destination::Stream => write(&mut File::options().append(true).open(path)?),
        Destination::Draft(mut draft, target) => {
            write(draft.as_file_mut())?;
            draft.persist(target)?;
            Ok(())
        }
    });
    written.map_err(|error| name_error(path, error))
}

fn compress(
    sink: &mut dyn Write,
    compression: Option<Compression>,
    print: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    let print_to = |sink: &mut dyn Write| {
        let mut output = BufWriter::new(sink);
        print(&mut output)?;
        output.flush()
    };
    match compression {
        None => print_to(sink),
        Some(Compression::Gzip) => {
            let mut encoder = GzEncoder::new(sink, flate2::Compression::new(COMPRESSION_LEVEL));
            print_to(&mut encoder).and_then(|()| encoder.try_finish())
        }
        Some(Compression::Xz) => {
            let mut encoder = XzEncoder::new(sink, COMPRESSION_LEVEL);
            print_to(&mut encoder).and_then(|()| encoder.try_finish())
        }
        Some(Compression::Bzip2) => {
            let mut encoder = BzEncoder::new(sink, bzip2::Compression::new(COMPRESSION_LEVEL));
            print_to(&mut encoder).and_then(|()| encoder.try_finish())
        }
    }
}
