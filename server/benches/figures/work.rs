//! Planning a batch, and a deliberation beside paircode 0.7.1.

use std::time::Instant;

use anyhow::Result;
use conclave_engine::{batch, debate, prd};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::rig::*;

pub fn measure() -> Result<()> {
    planning()?;
    deliberating()
}

/// Seeded words, about this many bytes of them.
fn prose(seed: u64, bytes: usize) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let word = |index| {
        let rank = 5000f64.powf(random.random()) as u64;
        let letters = (0..2 + rank % 7).map(|place| char::from(b'a' + (((rank * 7919) >> (3 * place)) % 26) as u8));
        letters.chain([if index % 14 == 13 { '\n' } else { ' ' }]).collect::<String>()
    };
    (0..bytes / 6).map(word).collect()
}

fn planning() -> Result<()> {
    let text = |n: u64| {
        let files: String =
            (0..8).map(|file| format!("- `src/m{}/f{file}.rs` - change it\n", (n * 31 + file) % 400)).collect();
        let after = if n % 3 == 1 { format!("Depends on: PRD-{}", n - 1) } else { String::new() };
        format!(
            "# PRD-{n}\n\n{after}\n\n{}\n\n## Files\n\n{files}- `docs/d{}/**`\n\n## Verification\n\n`make t{n}`\n",
            prose(n, 12_000),
            n / 2
        )
    };
    let (rig, files) = (Rig::new(1)?, (0..500).map(|n| (format!("PRD-{n}.md"), text(n))).collect::<Vec<_>>());
    for (folder, count) in [("many", 500), ("few", 50)] {
        std::fs::create_dir(rig.repo.join(folder))?;
        files[..count].iter().try_for_each(|(name, text)| std::fs::write(rig.repo.join(folder).join(name), text))?;
    }
    report(
        "`batch --dry-run` of 500 PRDs, beside 50, ms",
        in_turn(9, |side| rig.conclave(["batch many --dry-run", "batch few --dry-run"][side]))?,
        ..=15.0,
    );
    let plan = || batch::plan(files.iter().map(|(name, text)| (name.clone(), Ok(text.clone()))).collect(), |_| None);
    let parse = || files.iter().map(|(name, text)| prd::read(name, text)).collect::<Vec<_>>();
    let times =
        in_turn(9, |side| if side == 0 { plan().map(|it| it.prds).map_err(anyhow::Error::msg) } else { Ok(parse()) })?;
    report("Planning 500, beside only parsing them, ms", times, ..=1.5);
    Ok(())
}

fn deliberating() -> Result<()> {
    let (mut rig, paircode) = (Rig::new(200)?, tool("paircode/bin/paircode")?);
    rig.sh("printf '#!/bin/sh\\necho LOW: Fine' > ../bin/fake; chmod +x ../bin/fake; mkdir .paircode")?;
    rig.sh("echo 'peers: [{id: p1, cli: fake}, {id: p2, cli: fake}]' > .paircode/peers.yaml; mkdir ../theirs; cp -r .paircode ../theirs")?;
    rig.configure("")?;
    // paircode cannot leave out the last stage of a drive, so the two stages are also timed through its own functions.
    let stages = "from paircode import cli, drive, state\ns = state.find_paircode(); f = state.open_focus(s, 'Topic')\n\
                  for stage in 'research', 'plan': drive.run_stage('Topic', f, stage, alpha_cli='fake', rounds=2, state=s)";
    let theirs = |rig: &Rig| {
        let ran = rig
            .command(paircode.with_file_name("python"))
            .args(["-c", stages])
            .current_dir(rig.repo.with_file_name("theirs"))
            .output()?;
        anyhow::ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        Ok(String::new())
    };
    let ours = |rig: &Rig| rig.conclave("drive Topic --alpha-cli fake --execute-rounds 0");
    rig.serve()?;
    report(
        "A drive through research and plan, beside paircode, ms",
        in_turn(9, |side| if side == 0 { ours(&rig) } else { theirs(&rig) })?,
        ..=0.5,
    );

    // Made-up words have no rare letters, which are what costs paircode its time.
    let source = rig.sh(&format!("cd '{}/..'; cat docs/*.md server/src/*/*.rs", env!("CARGO_MANIFEST_DIR")))?;
    let [before, other] = [0, 200_000].map(|start| source.chars().skip(start).take(200_000).collect::<String>());
    let edited =
        |(index, line): (usize, &str)| if index % 40 == 0 { prose(index as u64, 84) } else { format!("{line}\n") };
    for (what, after) in
        [("a few edits", before.lines().enumerate().map(edited).collect()), ("nothing in common", other)]
    {
        [("alpha-v1.md", &before), ("alpha-v2.md", &after)]
            .iter()
            .try_for_each(|(name, text)| std::fs::write(rig.repo.join(name), text))?;
        let start = Instant::now();
        std::hint::black_box(debate::likeness(&before, &after));
        let ours = milliseconds_since(start);
        let check = "import time, pathlib; from paircode.gates import check_convergence as check\n\
                     start = time.time(); check(pathlib.Path('.'), 2); print(1000 * (time.time() - start))";
        let theirs = rig.run(paircode.with_file_name("python"), &["-c", check])?.trim().parse()?;
        report(&format!("Comparing two texts of 200 kB with {what}, ms"), [ours, theirs], ..=0.01);
    }
    Ok(())
}
