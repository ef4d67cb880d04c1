//! Sends each change to the disk or to a store, by its path.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::{is_remote, is_same_store, metadata, of};
use crate::{FileSystem, OpenFile};

pub(crate) struct Routed(pub Arc<dyn FileSystem>);

impl FileSystem for Routed {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        of(path)?.map_or_else(|| self.0.create_folder(path), |(store, path)| store.create_folder(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        match (of(from)?, of(to)?) {
            (None, None) => self.0.rename(from, to),
            (Some((store, source)), Some((_, target))) if is_same_store(from, to) => store.rename(source, target),
            _ => Err(io::ErrorKind::CrossesDevices.into()),
        }
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (mut contents, size): (Box<dyn Read>, _) = match of(from)? {
            None if !is_remote(to) => return self.0.copy(from, to),
            None => (Box::new(File::open(from)?), from.metadata()?.len()),
            Some((store, source)) => {
                let identity = metadata(from)?.ok_or(io::ErrorKind::NotFound)?.identity;
                if let Some((_, target)) = of(to)?.filter(|_| is_same_store(from, to))
                    && store.copy(source, target, identity.size)?
                {
                    return Ok(());
                }
                (Box::new(OpenFile::in_store(from, identity, None)), identity.size)
            }
        };
        match of(to)? {
            Some((store, target)) => store.write(target, &mut contents, size),
            None => io::copy(&mut contents, &mut File::create(to)?).map(drop),
        }
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        if is_remote(from) || is_remote(to) {
            Err(io::ErrorKind::Unsupported.into())
        } else {
            self.0.hard_link(from, to)
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        of(path)?.map_or_else(|| self.0.remove(path), |(store, path)| store.remove(path))
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        if is_remote(path) { Ok(()) } else { self.0.sync(path) }
    }
}
