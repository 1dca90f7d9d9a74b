//! The project's own Python environment, in `target/venv`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::process::{Run, command, root, target_dir};

pub(crate) struct Python {
    home: PathBuf,
}

impl Python {
    /// Makes the environment where none works, and installs what the tests need.
    pub(crate) fn prepare() -> Result<Python> {
        let python = Python { home: target_dir().join("venv") };
        if !command(python.interpreter()).args(["-c", "import pip"]).succeeds() {
            command(base_interpreter()?)
                .args(["-m", "venv", "--clear"])
                .arg(&python.home)
                .run()
                .context("cannot make a Python environment (Debian needs python3-venv)")?;
        }
        python.install("tests/requirements.txt")?;
        Ok(python)
    }

    /// Installs a requirements file, unless it is unchanged since the last time.
    pub(crate) fn install(&self, requirements: &str) -> Result<()> {
        let wanted = fs::read(root().join(requirements)).context(requirements.to_owned())?;
        let installed = self.home.join(requirements.replace('/', "-"));
        if fs::read(&installed).ok().as_ref() != Some(&wanted) {
            eprintln!("xtask: installing {requirements}");
            let install = ["install", "--quiet", "--disable-pip-version-check", "--requirement"];
            self.module("pip")?.args(install).arg(requirements).run()?;
            fs::write(installed, wanted)?;
        }
        Ok(())
    }

    /// Installs Node from a wheel, unless the machine has one that runs Perfetto's trace processor.
    pub(crate) fn provide_node(&self) -> Result<()> {
        let is_recent = "process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)";
        if command("node").args(["-e", is_recent]).succeeds() {
            return Ok(());
        }
        self.install("tests/requirements-node.txt")
    }

    /// `python -m name`, with the environment's programs first on the `PATH`.
    pub(crate) fn module(&self, name: &str) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = [self.home.join("bin")].into_iter().chain(env::split_paths(&path));
        let mut python = command(self.interpreter());
        python.env("PATH", env::join_paths(path)?).env("PYTHONPATH", root().join("xtask"));
        python.args(["-m", name]);
        Ok(python)
    }

    fn interpreter(&self) -> PathBuf {
        self.home.join("bin/python")
    }
}

/// A cluster's `python3` is often too old, with a newer one beside it.
fn base_interpreter() -> Result<&'static Path> {
    let is_recent = "import sys; sys.exit(sys.version_info < (3, 11))";
    ["python3", "python3.14", "python3.13", "python3.12", "python3.11"]
        .into_iter()
        .map(Path::new)
        .find(|python| command(python).args(["-c", is_recent]).succeeds())
        .context("found no Python 3.11 or later on the PATH")
}
