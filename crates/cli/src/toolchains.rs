//! Hands the embedded toolchains to the libraries, which cannot embed files of the root package.

use vouchsafe_core::toolchain::Toolchains;
use vouchsafe_formats::toolchains;

pub fn embed() {
    Toolchains::set_bundled(|| {
        let assets = crate::assets::bundled();
        let files = assets.under(toolchains::FOLDER).map(|(name, text)| (name.to_owned(), text.to_owned()));
        toolchains::read(&files.collect::<Vec<_>>(), &[]).expect("a test reads every bundled toolchain")
    });
}
