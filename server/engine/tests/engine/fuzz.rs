//! Every parser is given mangled samples of every format. None may panic.

use conclave_engine::config::{self, Commission, buddy, linchpin, paircode};
use conclave_engine::*;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SAMPLES: [&str; 8] = [
    crate::prds::PRD,
    "[conclave]\ngoal = \"G\"\nbudget = \"$1,000 or 2.5 days\"\n[measure]\ncommand = \"b\"\npattern = '(\\d+)'\nmargin = \"2%\"\n[pope]\nnotify = \"ntfy:t\"\n[hosts.h]\nkind = \"slurm\"\n[[cardinals]]\npaths = [\"a/{b,c}/*\"]\nhost = \"h\"\n",
    "## Buddy System\n\n| Key | Value |\n|---|---|\n| Author and committer | `A` `a@b` |\n| Copy rules | `BUDDY_RATCHET='a\\|b'` |\n",
    "worker = \"luna\"\nreviewer_effort = high\nmax_lanes = 3 # few\n",
    "peers:\n- id: a\n  cli: &x codex\n  mode: *x\n## Human gate\n```yaml\nmode: manual_every_2_rounds\n```\n",
    "## Ideas\n1. **Cache**\nIDEA: Sort\nHIGH src/a.rs:12: Races\nF1: FIXED\nCRITERION 2: NOT MET\nVERDICT: APPROVE",
    "Here.\n```json\n[{\"do\": \"relane\", \"lane\": \"a\", \"purpose\": \"P\", \"paths\": [\"src\"]}]\n```",
    "p95 = 1,250.5 ms\r\nops: -3.2e-05/s (12%)\n",
];
const SPLINTERS: [&str; 20] = [
    "é",
    "字",
    "İ",
    "\u{feff}",
    "\r",
    "\n",
    "\0",
    "`",
    "```",
    "|",
    "*",
    "[",
    "{",
    "\"",
    "\\",
    ":",
    "- ",
    "#",
    "99999999999999999999",
    "\n\n    ",
];

fn mangled(random: &mut StdRng) -> String {
    let mut text = SAMPLES.choose(random).unwrap().to_string();
    for _ in 0..random.random_range(1..6) {
        let start = text.floor_char_boundary(random.random_range(0..=text.len()));
        let end = text.floor_char_boundary(start + random.random_range(0..12));
        let other = SAMPLES.choose(random).unwrap();
        let piece = if random.random_bool(0.7) {
            SPLINTERS.choose(random).unwrap()
        } else {
            &other[random.random_range(0..other.len())..]
        };
        text.replace_range(start..end, piece);
    }
    text
}

#[test]
fn no_parser_panics_and_what_each_gives_is_sound() {
    for seed in crate::seeds(400) {
        let mut random = StdRng::seed_from_u64(seed);
        let (text, other) = (mangled(&mut random), mangled(&mut random));
        let parse_all = || {
            match config::parse(&text) {
                Ok(config) => assert!(config.cap().hours() > 0.0),
                Err(error) => assert!(error.line <= text.lines().count() + 1),
            }
            if let Ok(batch) =
                batch::plan(vec![("a.md".into(), Ok(text.clone())), ("b.md".into(), Ok(other.clone()))], |_| None)
            {
                assert!(
                    batch
                        .prds
                        .iter()
                        .flat_map(|prd| &prd.spec.files)
                        .all(|path| !path.starts_with('/') && !path.contains(".."))
                );
            }
            let _ = (buddy::import(&text), linchpin::apply(&text, &other, true, &mut Commission::default()));
            let _ = (paircode::peers(&text), paircode::settings(&text), orders::read(&text), answers::ideas(&text));
            let _ = (answers::criteria(&text), debate::findings(&text), debate::replies(&text).count());
            assert!(answers::review(&text).0 != conclave_protocol::ReviewVerdict::Approve || text.contains("APPROVE"));
            assert!((0.0..=1.0).contains(&debate::likeness(&text, &other)) && debate::likeness(&text, &text) == 1.0);
            for choice in choices::choices(&text, text.len().saturating_sub(30)) {
                assert_eq!(reading::number(&reading::pattern(&choice.pattern).unwrap(), &text), Ok(choice.value));
            }
        };
        assert!(std::panic::catch_unwind(parse_all).is_ok(), "seed {seed}: {text:?}");
    }
}
