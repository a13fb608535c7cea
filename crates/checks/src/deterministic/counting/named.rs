//! The reports that a contract names.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;
use vouchsafe_core::{contract::ReportSource, inventory::Inventory, toolchain::Toolchains};
use vouchsafe_formats::test_report::{LineReader, decoded, read_xml, tap::Tap};

use crate::runners::support::reports::{Stamp, files_under, open, read_lines, stamp};

/// This much of a report is read to tell its format.
const START_BYTES: u64 = 8 << 10;

pub struct Named<'a> {
    sources: &'a [ReportSource],
    root: &'a Path,
    toolchains: &'a Toolchains,
    /// What matched before the command ran, and so is not its work.
    earlier: BTreeMap<PathBuf, Option<Stamp>>,
    output: Option<Box<Tap>>,
}

impl<'a> Named<'a> {
    pub fn before_the_run(sources: &'a [ReportSource], root: &'a Path, toolchains: &'a Toolchains) -> Self {
        let files = sources.iter().flat_map(|source| match source {
            ReportSource::Files(glob) => matching(glob, root, toolchains),
            ReportSource::Output | ReportSource::Off => Vec::new(),
        });
        let earlier = files.map(|path| (path.clone(), stamp(&path))).collect();
        Self {
            sources,
            root,
            toolchains,
            earlier,
            output: sources.contains(&ReportSource::Output).then(Box::default),
        }
    }

    pub fn read_output(&mut self, line: &str) {
        self.output.iter_mut().for_each(|tap| tap.line(line));
    }

    /// A report that is missing is an inventory with a gap.
    pub fn after_the_run(mut self, own_report: &Path) -> Vec<Inventory> {
        let mut reports = Vec::new();
        if self.sources.iter().any(|source| *source != ReportSource::Off) {
            reports = self.read_all(own_report);
        }
        if let Some(tap) = self.output.take() {
            reports.push(tap.finish().unwrap_or_else(|| gap("its output holds no TAP".to_owned())));
        }
        for source in self.sources {
            let ReportSource::Files(glob) = source else { continue };
            let (stale, fresh): (Vec<_>, Vec<_>) = matching(glob, self.root, self.toolchains)
                .into_iter()
                .partition(|path| self.earlier.get(path) == Some(&stamp(path)));
            if fresh.is_empty() && stale.is_empty() {
                reports.push(gap(format!("it wrote no report at {glob}")));
            } else if fresh.is_empty() {
                reports
                    .push(gap(format!("the report at {glob} is stale: it was there before the command ran")));
            }
            reports.extend(fresh.iter().map(|path| read(path, self.root)));
        }
        reports
    }

    /// The report at `path`, or those in it.
    pub fn read_all(&self, path: &Path) -> Vec<Inventory> {
        let mut files = files_under(path, self.toolchains);
        files.retain(|file| file == path || is_report_name(file));
        files.iter().map(|file| read(file, self.root)).collect()
    }
}

fn is_report_name(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "xml" || end == "tap" || end == "trx")
}

fn read(path: &Path, root: &Path) -> Inventory {
    let name = path.strip_prefix(root).map_or("$VOUCHSAFE_REPORT".into(), Path::to_string_lossy);
    let report = open(path).map(decoded).and_then(|mut input| {
        let mut first = Vec::new();
        input.by_ref().take(START_BYTES).read_to_end(&mut first).ok()?;
        let (start, input) = (String::from_utf8_lossy(&first), first.as_slice().chain(input));
        if start.trim_start().starts_with('<') {
            Some(read_xml(&start, input, &root.to_string_lossy()))
        } else {
            read_lines(input, Box::<Tap>::default())
        }
    });
    let Some(mut report) = report else {
        return gap(format!("{name} is not JUnit XML, TRX, NUnit XML or TAP"));
    };
    report.gaps.iter_mut().for_each(|gap| gap.push_str(&format!(" ({name})")));
    report
}

fn gap(what: String) -> Inventory {
    Inventory { gaps: vec![what], ..Inventory::default() }
}

/// The files that `glob` names. A folder stands for the `.xml`, `.trx` and `.tap` files in it.
pub fn matching(glob: &str, root: &Path, toolchains: &Toolchains) -> Vec<PathBuf> {
    let glob = glob.trim_start_matches("./").trim_end_matches('/');
    let fixed: PathBuf = glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{'])).collect();
    let mut files = files_under(&root.join(fixed), toolchains);
    let Ok(matcher) = GlobBuilder::new(glob).literal_separator(true).build() else { return Vec::new() };
    let matcher = matcher.compile_matcher();
    files.retain(|file| {
        let path = file.strip_prefix(root).unwrap_or(file);
        matcher.is_match(path)
            || (is_report_name(path) && path.ancestors().any(|folder| matcher.is_match(folder)))
    });
    files
}
