//! Stands in front of a library's functions without defining their names, so that a run which does not ask for this
//! sees nothing of it.
//!
//! As soon as the library is loaded, we change its table of symbols, from which the loader answers `dlsym` and binds
//! later callers, and the slots of the callers that are bound already. We hear of new libraries through
//! `__gmon_start__`, which the C library's start-up code calls in each, after relocation and before any constructor.

mod image;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use image::Image;

use crate::guest::lock;

/// Functions of one library.
pub struct Interface {
    /// How its file's name may start.
    pub files: &'static [&'static str],
    /// Each function's name, and the address of ours. A file without the first is not the library.
    pub functions: fn() -> Vec<(&'static str, usize)>,
    /// Gets the library's own function for each of those, or 0.
    pub originals: &'static [AtomicUsize],
}

/// Each with the file that we stand in front of.
static WATCHED: Mutex<Vec<(&Interface, Option<PathBuf>)>> = Mutex::new(Vec::new());
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// How many files had been loaded when we last looked.
static LOADS: AtomicU64 = AtomicU64::new(0);

impl Interface {
    /// Redirects the library, now or whenever it is loaded. Call it from a constructor, where no file can be unloaded.
    pub fn watch(&'static self) {
        lock(&WATCHED).push((self, None));
        LOADS.store(0, Relaxed);
        IS_WATCHING.store(true, Release);
        notice_loads();
    }

    /// The copies of the library that are loaded and not redirected.
    pub fn missed(&self) -> Vec<PathBuf> {
        let (functions, mut missed) = ((self.functions)(), Vec::new());
        image::for_each(|image| {
            let address = self.is_named_by(&image).then(|| image.address_of(functions[0].0)).flatten();
            missed.extend(address.is_some_and(|address| address != functions[0].1).then_some(image.path));
        });
        missed
    }

    fn is_named_by(&self, image: &Image) -> bool {
        let name = image.path.file_name().unwrap_or_default().as_encoded_bytes();
        self.files.iter().any(|start| name.starts_with(start.as_bytes()))
    }

    /// There is room for one copy's functions. `current` gives way only once it has been unloaded.
    fn redirect(&self, images: &[Image], current: &mut Option<PathBuf>) {
        let functions = (self.functions)();
        let (first, ours) = functions[0];
        let copies = || images.iter().filter(|image| self.is_named_by(image));
        if copies().any(|image| Some(&image.path) == current.as_ref() && image.address_of(first) == Some(ours)) {
            return;
        }
        let Some(library) = copies().find(|image| image.address_of(first).is_some()) else { return };
        let mut changes = Vec::new();
        for (&(name, ours), original) in functions.iter().zip(self.originals) {
            let address = library.address_of(name);
            // An earlier attempt may have got this far.
            if address == Some(ours) {
                continue;
            }
            original.store(address.unwrap_or(0), Release);
            library.redefine(name, ours);
            changes.extend(address.map(|address| (address, ours)));
        }
        images.iter().filter(|image| image.path != library.path).for_each(|image| image.rebind(&changes));
        *current = Some(library.path.clone());
    }
}

/// Called by the loader's thread as each library starts, and before our own constructor too.
#[inline]
pub fn notice_loads() {
    if IS_WATCHING.load(Acquire) {
        crate::guest::guard(look);
    }
}

fn look() {
    let loads = image::loads();
    if LOADS.swap(loads, Relaxed) != loads {
        let mut images = Vec::new();
        image::for_each(|image| images.push(image));
        lock(&WATCHED).iter_mut().for_each(|(interface, current)| interface.redirect(&images, current));
    }
}
