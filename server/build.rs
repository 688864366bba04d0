//! Builds the pages' wasm, so that plain `cargo build` gives the one complete binary.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use brotli::enc::BrotliEncoderParams;

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    for path in ["../app", "../migrations", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    let libraries = String::from_utf8(libraries.stdout)?;
    if !Path::new(libraries.trim()).is_dir() {
        println!("cargo::warning=Live updates will be off. Run `rustup target add {TARGET}` and build again.");
        println!("cargo::rerun-if-changed={}", libraries.trim());
        return ["app.js", "app_bg.wasm", "app_bg.wasm.br"]
            .iter()
            .try_for_each(|name| Ok(fs::write(out.join(name), "")?));
    }

    let profile = if env::var("PROFILE")? == "release" { "wasm" } else { "wasm-dev" };
    // A folder of its own, since the outer build holds cargo's lock on the usual one.
    let folder = out.ancestors().nth(4).context("OUT_DIR is not in a target folder")?.join("wasm");
    // The browser can take over only the markup that it would have made itself, and this flag changes that.
    let flags = if env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some() { "--cfg=erase_components" } else { "" };
    let built = Command::new(env::var("CARGO")?)
        .args(["rustc", "--package", "conclave-app", "--lib", "--crate-type", "cdylib", "--features", "hydrate"])
        .args(["--target", TARGET, "--profile", profile, "--target-dir"])
        .arg(&folder)
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(built.success(), "the pages did not build for {TARGET}");

    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(folder.join(TARGET).join(profile).join("conclave_app.wasm"))
        .out_name("app")
        .web(true)?
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&out)?;

    let settings = BrotliEncoderParams { quality: if profile == "wasm" { 11 } else { 1 }, ..Default::default() };
    let (plain, packed) = (out.join("app_bg.wasm"), out.join("app_bg.wasm.br"));
    brotli::BrotliCompress(&mut File::open(plain)?, &mut File::create(packed)?, &settings)?;
    Ok(())
}
