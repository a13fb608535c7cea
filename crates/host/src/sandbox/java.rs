//! Lets Maven and Gradle work in a site's home folder, with the packages that the user has.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::{encoding, pattern};

use super::{
    UserHome,
    seeding::{link, link_files, manifests, uses},
};
use crate::{error::Result, files, outline::Outline, process::Env};

pub(super) const MAVEN: &str = ".m2/repository";
const GRADLE_MODULES: &str = ".gradle/caches/modules-2";
const GRADLE_VERSIONS: &str = ".gradle/wrapper/dists";

/// Java reads neither HOME nor TMPDIR. It announces these options on stderr, so only its projects get them.
pub(crate) fn adjust(outline: &Outline, root: &Path, home: &Path, temp: &Path, env: &mut Env) {
    if uses(outline, root, "jvm") {
        let options = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
        options.push(format!(" -Duser.home={home:?} -Djava.io.tmpdir={temp:?}"));
    }
}

/// Fills a site's local repository from the user's. Maven trusts whatever `mvn install` left there, so no two sites
/// share one, and the user's builds of the project itself stay out.
pub(super) fn seed_maven(from: &Path, to: &Path, project: &Path) -> Result<()> {
    let poms = if from.is_dir() {
        manifests(&Outline::default(), project, &|name| name == "pom.xml")
    } else {
        Vec::new()
    };
    if poms.is_empty() {
        return Ok(());
    }
    let own: HashSet<_> = poms.iter().filter_map(|pom| artifact_id(pom)).collect();
    let is_installed = |artifact: &Path| artifact.join("maven-metadata-local.xml").exists();
    let from = from.join("");
    let mut walk = files::walk(&from);
    while let Some((real, kind)) = walk.next() {
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let place = to.join(real.strip_prefix(&from).unwrap_or(&real));
        if kind.is_dir() {
            if name.starts_with('.') || own.contains(&*name) && is_installed(&real) {
                walk.skip_folder();
            }
        } else if pattern!(r"\.(repositories|lastUpdated|sha1|md5|part|lock)$").is_match(&name) {
            // These are Maven's notes on its downloads.
        } else if pattern!(r"^(maven-metadata|resolver-status)|-SNAPSHOT").is_match(&name) {
            // Maven writes these again, which it could not do through a link.
            files::copy(&real, &place).or_else(|error| if real.exists() { Err(error) } else { Ok(()) })?;
        } else {
            link(&real, &place)?;
        }
    }
    Ok(())
}

fn artifact_id(pom: &Path) -> Option<String> {
    let bytes = pom.is_file().then(|| fs::read(pom))?.ok()?;
    let text = encoding::decode(&bytes).text;
    let own = pattern!(r"(?s)<!--.*?-->|<parent>.*?</parent>").replace_all(&text, "");
    Some(pattern!(r"<artifactId>\s*([^<\s]+)").captures(&own)?[1].to_owned())
}

/// Starts a role's caches with the user's dependencies, and the versions of Gradle that `gradlew` has downloaded.
pub(super) fn seed_gradle(user: &UserHome, caches: &Path) -> Result<()> {
    let within = |top: &str, path: &Path| -> PathBuf {
        caches.join(top).join(path.strip_prefix(user.locate(top)).unwrap_or(path))
    };
    for folder in files::entries(&user.locate(GRADLE_MODULES)).into_iter().filter(|path| path.is_dir()) {
        let own = within(GRADLE_MODULES, &folder);
        if folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"files-")) {
            link_files(&folder, &own, &|_| true)?;
        } else if files::copy(&folder, &own).is_err() {
            // A build of the user's is changing it, and half of it would be worse than none.
            files::remove(&own)?;
        }
    }
    // The wrapper locks a file beside the unpacked version, in `gradle-9.3-bin/HASH/`.
    let versions = files::entries(&user.locate(GRADLE_VERSIONS));
    let downloads = versions.iter().flat_map(|version| files::entries(version));
    for entry in downloads.flat_map(|download| files::entries(&download)) {
        if entry.is_dir() || entry.extension().is_some_and(|ending| ending == "ok") {
            link(&entry, &within(GRADLE_VERSIONS, &entry))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_gets_the_users_artifacts_but_not_their_build_of_the_project() {
        let folder = tempfile::tempdir().unwrap();
        let [from, to, project] = ["from", "to", "project"].map(|name| folder.path().join(name));
        let pom =
            "<project><parent><artifactId>up</artifactId></parent><artifactId>core</artifactId></project>";
        files::write(&project.join("backend/core/pom.xml"), pom).unwrap();
        for path in [
            "other/core/1/core-1.jar",
            "other/core/1/_remote.repositories",
            "shop/core/maven-metadata-local.xml",
            "shop/core/1/core-1.jar",
            "shop/up/maven-metadata-local.xml",
            "shop/up/1-SNAPSHOT/up-1-SNAPSHOT.pom",
        ] {
            files::write(&from.join(path), "").unwrap();
        }
        seed_maven(&from, &to, &project).unwrap();
        let seeded = files::walk(&to).filter(|(_, kind)| !kind.is_dir());
        let seeded =
            seeded.map(|(path, kind)| (path.strip_prefix(&to).unwrap().to_owned(), kind.is_symlink()));
        let expected = [
            ("other/core/1/core-1.jar", true),
            ("shop/up/1-SNAPSHOT/up-1-SNAPSHOT.pom", false),
            ("shop/up/maven-metadata-local.xml", false),
        ];
        assert_eq!(
            seeded.collect::<Vec<_>>(),
            expected.map(|(path, is_link)| (PathBuf::from(path), is_link))
        );
    }
}
