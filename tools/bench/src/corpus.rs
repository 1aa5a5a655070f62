//! Finds the pipelines of a corpus. Each is the files `SOURCE/N.STAGE.spv` that share a number.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// One pipeline.
pub struct Case {
    /// `SOURCE/N`.
    pub name: String,
    pub modules: Vec<PathBuf>,
}

pub fn list(folder: &Path) -> Result<Vec<Case>> {
    let hint =
        || format!("no corpus in {0}; fetch it with `tools/corpus.py {0}`", folder.display());
    let mut cases = BTreeMap::<String, Vec<PathBuf>>::new();
    for source in folder.read_dir().with_context(hint)? {
        let source = source?;
        if !source.path().is_dir() {
            continue;
        }
        for file in source.path().read_dir()? {
            let path = file?.path();
            if let Some(stem) =
                path.file_prefix().filter(|_| path.extension().is_some_and(|end| end == "spv"))
            {
                cases
                    .entry(format!("{}/{}", source.file_name().display(), stem.display()))
                    .or_default()
                    .push(path);
            }
        }
    }
    ensure!(!cases.is_empty(), hint());
    Ok(cases.into_iter().map(|(name, modules)| Case { name, modules }).collect())
}
