use conclave_engine::config::paircode;
use conclave_engine::debate::{findings, likeness};
use conclave_protocol::Severity::*;

#[test]
fn findings_are_read_from_lines_and_from_lists_under_a_rank() {
    let review = "High load is rare.\n1. [LOW] A typo\n## HIGH\n- It races\n- It leaks\n## Praise\n- Short\n**Medium:** Slow\nHIGH: none\nF2: OPEN still";
    let expected = [(High, "It races"), (High, "It leaks"), (Medium, "Slow"), (Low, "A typo")];
    assert_eq!(findings(review), expected.map(|(rank, text)| (rank, text.to_owned())));
}

#[test]
fn likeness_is_the_share_of_text_that_stays() {
    assert_eq!(likeness("one two six ten ", "one two old ten "), 0.75);
    assert_eq!(likeness("先加锁再", "先解锁再"), 0.75);
    assert_eq!([likeness("", ""), likeness("a", ""), likeness("same", "same")], [1.0, 0.0, 1.0]);
}

#[test]
fn a_roster_is_read_however_it_was_saved_and_a_bad_one_says_why() {
    let yaml = "peers:\n- id: peer-a-codex\n  cli: codex\n  priority: high\n  notes: \"Free \\u2014 tier\"\n";
    for text in [yaml.into(), format!("\u{feff}{}", yaml.replace('\n', "\r\n"))] {
        assert_eq!(paircode::peers(&text).unwrap()[0].id, "peer-a-codex");
    }
    for empty in ["", "peers:", "peers: []", "# None yet\n"] {
        assert!(paircode::peers(empty).unwrap().is_empty());
    }
    for (bad, cause) in [
        ("peers: [{id: ../x, cli: a}]", "cannot begin"),
        ("peers: [{id: a}]", "cli"),
        ("peers: [{id: a, cli: b, mode: boss}]", "boss"),
    ] {
        assert!(paircode::peers(bad).unwrap_err().contains(cause));
    }
    assert!(
        paircode::settings("## Human gate\n```yaml\nmode: manual_every_N_rounds\n```")
            .unwrap_err()
            .contains("manual_every_2_rounds")
    );
}

#[test]
fn a_grave_finding_counts_wherever_its_rank_is_written() {
    let review = "- [CRITICAL] Injection\n### It races\n\n**Severity:** High\n| 2 | HIGH | Loses data |\n- It leaks (high)\nThe load (high at noon) is fine";
    let texts: Vec<_> = findings(review).into_iter().filter(|(rank, _)| *rank == High).map(|(_, text)| text).collect();
    assert_eq!(texts, ["Injection", "It races", "Loses data", "It leaks"]);
}

#[test]
fn a_table_that_also_rates_effort_is_read_by_its_headings() {
    let ranked = "| Effort | Severity | Finding |\n|---|:-:|---|\n| LOW | 🔴 **High** | `a \\| b` races |\n| HIGH | low | A typo |";
    assert_eq!(findings(ranked), [(High, "LOW: `a | b` races".into()), (Low, "HIGH: A typo".into())]);
    let options = "Option | Cost\n--- | ---\nA cache | high\nIt leaks | MEDIUM";
    assert_eq!(findings(options), [(Medium, "It leaks".into())]);
}

#[test]
fn a_grave_finding_counts_under_an_unusual_heading_and_after_another_table() {
    let unusual = "| Impact | Finding |\n|---|---|\n| High | It races |";
    assert_eq!(findings(unusual), [(High, "It races".into())]);
    let later = "| Severity | Finding |\n|---|---|\n| low | A typo |\nAnd:\n| 2 | HIGH | It leaks |";
    assert_eq!(findings(later), [(High, "It leaks".into()), (Low, "A typo".into())]);
}
